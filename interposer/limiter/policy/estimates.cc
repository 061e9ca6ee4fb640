#include "interposer/limiter/policy/estimates.h"

#include <algorithm>

#include "interposer/limiter/policy/tuning.h"

namespace quotarig::policy {

// Short kernels are averaged over many runs, since their timestamps are noisy. Long ones run too
// seldom for that.
void Estimate::Learn(Duration time) {
  constexpr int kMostSamples = 64;
  const auto memory = std::clamp<int64_t>(4 * kCheckSpan / (mean + 1us), 2, kMostSamples);
  samples = static_cast<int>(std::min<int64_t>(samples + 1, memory));
  mean += (time - mean) / samples;
  least = samples == 1 || time < least ? time : least + (time - least) / kMostSamples;
}

Estimate& Estimates::Search(uint64_t key) {
  Estimate* const ways = &entries_[key >> (64 - kBits)];
  for (size_t way = 0; way < kWays; ++way) {
    if (ways[way].key == 0) ways[way].key = key;
    if (ways[way].key == key) return ways[way];
  }
  return ways[evictions_++ % kWays] = {.key = key};
}

}  // namespace quotarig::policy
