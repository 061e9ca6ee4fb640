// Downsamples a timeline of any length to a maximum item count by merging adjacent items.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "harness/results/timeline/timeline.h"

namespace quotarig::timeline {

// One kernel, or several consecutive kernels of one track.
struct KernelBlock {
  Instant start;
  Instant end;
  uint64_t kernel_count = 0;
  Duration busy{};  // the sum of the kernels' durations
  Duration gpu_time{};
  std::optional<uint32_t> name_index;  // unset if the kernels' names differ
};

template <typename Item>
struct Downsampled {
  Duration resolution{};  // the longest merged interval; 0 if nothing was merged
  std::vector<std::vector<Item>> rows;
};

// Returns one row per track, at the finest resolution that gives at most `max_count` blocks in
// total, or else one block per track. A kernel longer than the resolution is not merged.
Downsampled<KernelBlock> MergeKernels(const Timeline& timeline, size_t max_count);

// Likewise, with one row per client. Keeps the maximum and the last sample of each interval, so no
// peak is lost.
Downsampled<MemorySample> MergeMemory(const Timeline& timeline, size_t max_count);

// Returns the smallest of 1, 2, 5, 10, 20 ... nanoseconds that is at least `span`.
Duration RoundUpToNiceDuration(Duration span);

}  // namespace quotarig::timeline
