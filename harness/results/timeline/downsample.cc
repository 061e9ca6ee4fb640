#include "harness/results/timeline/downsample.h"

#include <algorithm>

namespace quotarig::timeline {
namespace {

// Returns 0, then 1, 2, 5, 10 ... nanoseconds up to the first value that exceeds the run's
// duration.
std::vector<Duration> ListResolutions(const Timeline& timeline) {
  std::vector<Duration> resolutions = {Duration(0)};
  while (resolutions.back() <= timeline.log.end - kStartTime &&
         resolutions.back() < Duration::max()) {
    resolutions.push_back(RoundUpToNiceDuration(resolutions.back() + Duration(1)));
  }
  return resolutions;
}

// `merge(resolution, limit)` returns nullopt as soon as it exceeds `limit` items, so a resolution
// that is too fine costs little time and bounded memory.
template <typename Item, typename Merge>
Downsampled<Item> MergeAtFinestResolution(const Timeline& timeline, size_t max_count, Merge merge) {
  const std::vector<Duration> resolutions = ListResolutions(timeline);
  for (size_t i = 0; i + 1 < resolutions.size(); ++i) {
    if (auto rows = merge(resolutions[i], max_count)) return {resolutions[i], std::move(*rows)};
  }
  return {resolutions.back(), *merge(resolutions.back(), SIZE_MAX)};
}

void AddKernel(KernelBlock& block, const run_log::KernelExecution& kernel) {
  block.end = kernel.end;
  ++block.kernel_count;
  block.busy += kernel.end - kernel.start;
  block.gpu_time += kernel.gpu_time;
  if (block.name_index != kernel.name_index) block.name_index.reset();
}

std::vector<MemorySample> DownsampleMemory(const std::vector<MemorySample>& samples,
                                           Duration resolution) {
  if (resolution == Duration(0)) return samples;
  std::vector<MemorySample> kept;
  for (auto first = samples.begin(); first != samples.end();) {
    const auto last = std::find_if(first, samples.end(), [&](const MemorySample& sample) {
      return sample.time - first->time > resolution;
    });
    const auto highest = std::ranges::max_element(first, last, {}, &MemorySample::allocated);
    // The maximum takes the interval's start time, so that the plot never understates usage.
    kept.push_back({first->time, highest->allocated});
    if (highest->allocated != (last - 1)->allocated) kept.push_back(*(last - 1));
    first = last;
  }
  return kept;
}

}  // namespace

Downsampled<KernelBlock> MergeKernels(const Timeline& timeline, size_t max_count) {
  using Rows = std::vector<std::vector<KernelBlock>>;
  return MergeAtFinestResolution<KernelBlock>(
      timeline, max_count, [&](Duration resolution, size_t limit) -> std::optional<Rows> {
        Rows rows(timeline.tracks.size());
        size_t blocks = 0;
        for (size_t i = 0; i < timeline.kernel_tracks.size(); ++i) {
          const run_log::KernelExecution& kernel = timeline.log.kernels[i];
          std::vector<KernelBlock>& row = rows[timeline.kernel_tracks[i]];
          if (row.empty() || resolution == Duration(0) ||
              kernel.end - row.back().start > resolution) {
            if (++blocks > limit) return std::nullopt;
            row.push_back({.start = kernel.start, .name_index = kernel.name_index});
          }
          AddKernel(row.back(), kernel);
        }
        return rows;
      });
}

Downsampled<MemorySample> MergeMemory(const Timeline& timeline, size_t max_count) {
  using Rows = std::vector<std::vector<MemorySample>>;
  return MergeAtFinestResolution<MemorySample>(
      timeline, max_count, [&](Duration resolution, size_t limit) -> std::optional<Rows> {
        Rows rows;
        size_t samples = 0;
        for (const GpuClient& client : timeline.clients) {
          samples += rows.emplace_back(DownsampleMemory(client.memory, resolution)).size();
          if (samples > limit) return std::nullopt;
        }
        return rows;
      });
}

Duration RoundUpToNiceDuration(Duration span) {
  for (Duration power(1); power <= Duration::max() / 10; power *= 10) {
    for (const int digit : {1, 2, 5}) {
      if (power * digit >= span) return power * digit;
    }
  }
  return Duration::max();
}

}  // namespace quotarig::timeline
