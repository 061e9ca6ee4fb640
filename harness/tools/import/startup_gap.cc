#include "harness/tools/import/startup_gap.h"

#include <algorithm>
#include <deque>
#include <span>
#include <vector>

namespace quotarig::import {
namespace {

// The dispatches of one GPU: at least one.
class DispatchRange {
 public:
  DispatchRange(Trace& trace, uint32_t gpu) : dispatches_(&trace.dispatches) {
    const auto find_first = [&](uint32_t min_gpu) {
      return std::ranges::lower_bound(*dispatches_, min_gpu, {}, &Dispatch::gpu) -
             dispatches_->begin();
    };
    offset_ = find_first(gpu);
    size_ = find_first(gpu + 1) - offset_;
  }

  size_t size() const { return size_; }
  Dispatch& operator[](size_t index) const { return (*dispatches_)[offset_ + index]; }

 private:
  std::deque<Dispatch>* dispatches_;
  size_t offset_ = 0;
  size_t size_ = 0;
};

constexpr Duration kMinStartupGap = std::chrono::milliseconds(20);
// From this length, which is typical of a profiler's stall, a gap needs less other evidence.
constexpr Duration kMinLongGap = std::chrono::milliseconds(200);
constexpr size_t kMaxKernelsBeforeGap = 32;
constexpr size_t kMaxKernelsBeforeLongGap = 1024;
constexpr int kMinGapToKernelTimeRatio = 4;  // to the time of the kernels before it

// For each dispatch of one GPU, how long the GPU was idle before it; zero for the first.
std::vector<Duration> ComputeIdleTimes(DispatchRange dispatches) {
  std::vector<Duration> idle_times;
  idle_times.reserve(dispatches.size());
  Duration busy_end = dispatches[0].start;
  for (size_t index = 0; index < dispatches.size(); ++index) {
    const Dispatch& dispatch = dispatches[index];
    idle_times.push_back(std::max(dispatch.start - busy_end, Duration::zero()));
    busy_end = std::max(busy_end, dispatch.end());
  }
  return idle_times;
}

// Returns true if `gap` is within 20% of a gap in `later`. If `is_strict`, it must also be within
// 5% of the range of those similar gaps.
bool IsRecurringGap(Duration gap, std::span<const Duration> later, bool is_strict) {
  Duration min_similar = Duration::max();
  Duration max_similar{};
  for (const Duration other : later) {
    if (abs(other - gap) > gap / 5) continue;
    min_similar = std::min(min_similar, other);
    max_similar = std::max(max_similar, other);
  }
  if (max_similar == Duration::zero()) return false;
  return !is_strict || (gap >= min_similar - gap / 20 && gap <= max_similar + gap / 20);
}

// Whether the gap after the first `count` kernels is unlike the gaps between a workload's requests,
// which recur and have about as many kernels on either side.
bool IsIsolatedGap(std::span<const Duration> idle_times, size_t count) {
  const Duration gap = idle_times[count];
  const std::span<const Duration> later = idle_times.subspan(count + 1);
  const auto next_comparable =
      std::ranges::find_if(later, [gap](Duration other) { return other >= gap / 2; });
  const size_t burst_size = 1 + (next_comparable - later.begin());
  const bool is_last = next_comparable == later.end();
  const bool is_long = gap >= kMinLongGap;
  size_t min_burst_size = 3 * count;
  if (is_long && is_last && count <= 4) min_burst_size = count + 1;
  if (count > kMaxKernelsBeforeGap && !is_last) min_burst_size = 8 * count;
  return burst_size >= min_burst_size &&
         !IsRecurringGap(gap, later, is_long && burst_size >= 10 * count);
}

// The indices of the dispatches that follow a start-up gap, in ascending order.
std::vector<size_t> FindStartupGaps(DispatchRange dispatches,
                                    std::span<const Duration> idle_times) {
  std::vector<size_t> indices;
  Duration kernel_time{};
  Duration max_earlier_gap{};
  for (size_t count = 1; count < dispatches.size() && count <= kMaxKernelsBeforeLongGap; ++count) {
    kernel_time += dispatches[count - 1].time;
    const Duration gap = idle_times[count];
    if (gap < kMinStartupGap) continue;
    const bool is_early = count <= kMaxKernelsBeforeGap;
    const bool is_long = gap >= kMinLongGap;
    const bool exceeds_kernels = gap / kMinGapToKernelTimeRatio >= kernel_time;
    if (!is_early && !indices.empty()) break;
    const bool is_candidate = is_early ? (is_long || exceeds_kernels) && gap >= max_earlier_gap / 2
                                       : is_long && exceeds_kernels && gap / 2 > max_earlier_gap;
    max_earlier_gap = std::max(max_earlier_gap, gap);
    if (!is_candidate || !IsIsolatedGap(idle_times, count)) continue;
    // For an early gap, all preceding gaps of at least kMinStartupGap are removed too.
    indices.clear();
    for (size_t index = is_early ? 1 : count; index <= count; ++index) {
      if (idle_times[index] >= kMinStartupGap) indices.push_back(index);
    }
  }
  return indices;
}

Duration RemoveGapOfGpu(DispatchRange dispatches) {
  const std::vector<Duration> idle_times = ComputeIdleTimes(dispatches);
  const std::vector<size_t> gap_indices = FindStartupGaps(dispatches, idle_times);
  Duration removed{};
  for (size_t index = 0; index < dispatches.size(); ++index) {
    if (std::ranges::binary_search(gap_indices, index)) removed += idle_times[index];
    dispatches[index].start -= removed;
  }
  return removed;
}

}  // namespace

Duration RemoveStartupGap(Trace& trace) {
  struct Stall {
    Duration start;  // of the GPU's first kernel
    Duration removed;
  };
  Stall longest{};
  std::vector<DispatchRange> unchanged_gpus;
  for (uint32_t gpu = 0; gpu < trace.gpu_count; ++gpu) {
    const DispatchRange dispatches(trace, gpu);
    const Duration removed = RemoveGapOfGpu(dispatches);
    if (removed > longest.removed) longest = {dispatches[0].start, removed};
    if (removed == Duration::zero()) unchanged_gpus.push_back(dispatches);
  }
  // A GPU whose first kernel came after the stall has the gap in front of that kernel.
  for (const DispatchRange& dispatches : unchanged_gpus) {
    const Duration delay = dispatches[0].start - longest.start;
    if (delay < longest.removed / 2) continue;
    for (size_t index = 0; index < dispatches.size(); ++index) {
      dispatches[index].start -= std::min(delay, longest.removed);
    }
  }
  return longest.removed;
}

std::optional<IdleGap> FindDominantEarlyGap(Trace& trace) {
  std::optional<IdleGap> dominant;
  for (uint32_t gpu = 0; gpu < trace.gpu_count; ++gpu) {
    const DispatchRange dispatches(trace, gpu);
    const std::vector<Duration> idle_times = ComputeIdleTimes(dispatches);
    const size_t early_count =
        std::min(idle_times.size(), std::max(idle_times.size() / 2, kMaxKernelsBeforeGap) + 1);
    const auto longest = std::max_element(idle_times.begin(), idle_times.begin() + early_count);
    const Duration trace_time = dispatches[dispatches.size() - 1].end() - dispatches[0].start;
    const bool is_dominant = *longest >= kMinLongGap || *longest >= trace_time / 4;
    if (*longest < kMinStartupGap || !is_dominant) continue;
    if (dominant && dominant->length >= *longest) continue;
    dominant = {*longest, static_cast<size_t>(longest - idle_times.begin())};
  }
  return dominant;
}

}  // namespace quotarig::import
