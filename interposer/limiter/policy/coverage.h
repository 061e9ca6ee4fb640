#pragma once

#include <array>
#include <cstddef>

#include "base/time.h"

namespace quotarig::policy {

// The union of the times at which a process's kernels ran, so that those of several queues which
// run at once are charged once.
class Coverage {
 public:
  // Returns how much of this span no earlier one covered. It is exact among the latest kSpans
  // separate spans, and goes by their density before that.
  // REQUIRES: spans come in the order of their ends. One that does not is moved to fit.
  Duration Add(Instant start, Instant end);

 private:
  static constexpr size_t kSpans = 64;

  struct Span {
    Instant start;
    Instant end;
    Duration covered;
  };

  Span& At(size_t index) { return spans_[(first_ + index) % kSpans]; }

  std::array<Span, kSpans> spans_{};  // disjoint, oldest first
  size_t first_ = 0;
  size_t count_ = 0;
};

}  // namespace quotarig::policy
