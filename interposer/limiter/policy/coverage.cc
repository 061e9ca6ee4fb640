#include "interposer/limiter/policy/coverage.h"

#include <algorithm>

namespace quotarig::policy {

Duration Coverage::Add(Instant start, Instant end) {
  if (end <= start) return Duration(0);
  if (count_ > 0 && end < At(count_ - 1).end) {
    start += At(count_ - 1).end - end;
    end = At(count_ - 1).end;
  }
  Duration added = end - start;
  while (count_ > 0 && At(count_ - 1).end > start) {
    Span& last = At(count_ - 1);
    if (last.start >= start) {
      added -= last.covered;
      --count_;
      continue;
    }
    const double part = ToSeconds(last.end - start) / ToSeconds(last.end - last.start);
    const auto overlap = std::chrono::round<Duration>(last.covered * part);
    added -= overlap;
    last = {last.start, start, last.covered - overlap};
  }
  if (count_ == kSpans) {
    At(1) = {At(0).start, At(1).end, At(0).covered + At(1).covered};
    ++first_;
    --count_;
  }
  At(count_++) = {start, end, end - start};
  return added;
}

}  // namespace quotarig::policy
