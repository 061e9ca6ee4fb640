#include "interposer/limiter/policy/timeline.h"

#include <algorithm>

namespace quotarig::policy {

Duration Timeline::Add(Instant start, Instant end) {
  if (start < kStartTime || end <= start) return Duration(0);
  const auto first = static_cast<uint64_t>((start - kStartTime) / kStep);
  const auto last = static_cast<uint64_t>((end - kStartTime) / kStep);
  uint64_t fresh = last - first;
  uint64_t step = last - std::min(last - first, (kWords - 1) * kStepsPerWord);
  while (step < last) {
    const uint64_t index = step / kStepsPerWord;
    const uint64_t count = std::min(last, (index + 1) * kStepsPerWord) - step;
    const uint64_t bits = ((uint64_t{1} << count) - 1) << step % kStepsPerWord;
    const uint64_t blank = index << kStepsPerWord;
    std::atomic<uint64_t>& word = words_[index % kWords];
    uint64_t found = word;
    uint64_t before = 0;
    do {
      before = (found ^ blank) >> kStepsPerWord == 0 ? found : blank;
    } while (!word.compare_exchange_weak(found, before | bits));
    // std::popcount would need libgcc.
    for (uint64_t seen = before & bits; seen != 0; seen &= seen - 1) --fresh;
    step += count;
  }
  return kStep * static_cast<int64_t>(fresh);
}

}  // namespace quotarig::policy
