// The order in which a `launch` step submits kernels and waits for them. The workload program
// executes it on HIP, and calibration on the GPU model.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace quotarig::workload {

// Returns true if RunLaunchBatches uses events for these arguments.
constexpr bool IsDoubleBuffered(uint64_t count, uint32_t depth) {
  return depth > 1 && count > depth;
}

// Launches `count` kernels with at most `depth` in flight, then waits for them. With double
// buffering, each batch has half of `depth` kernels and is followed by event 0 or 1. A batch waits
// for the one before the previous, so the GPU has work queued while the host wakes up.
//
// `launcher` provides:
//   LaunchBatch(kernel_count)
//   RecordEvent(event_index)
//   WaitForEvent(event_index, kernel_count), with the size of the batch that precedes the event
//   Synchronize()
//   IsDeadlineReached(), which ends the step after at least one batch
void RunLaunchBatches(uint64_t count, uint32_t depth, auto& launcher) {
  const auto launch_batch = [&](uint64_t max_size) {
    const uint64_t size = std::min(max_size, count);
    launcher.LaunchBatch(size);
    return size;
  };
  if (!IsDoubleBuffered(count, depth)) {
    while (count > 0) {
      count -= launch_batch(depth);
      launcher.Synchronize();
      if (launcher.IsDeadlineReached()) break;
    }
    return;
  }
  const std::array<uint64_t, 2> sizes = {depth - depth / 2, depth / 2};
  for (uint64_t batch = 0; count > 0; ++batch) {
    const size_t parity = batch % 2;
    if (batch >= 2) launcher.WaitForEvent(parity, sizes[parity]);
    if (batch >= 1 && launcher.IsDeadlineReached()) break;
    count -= launch_batch(sizes[parity]);
    const bool will_be_awaited = count > sizes[1 - parity];
    if (will_be_awaited) launcher.RecordEvent(parity);
  }
  launcher.Synchronize();
}

}  // namespace quotarig::workload
