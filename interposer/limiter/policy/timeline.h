#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/time.h"

namespace quotarig::policy {

// The recent times at which any process of a container had a kernel running, in memory that they
// share. It takes no lock, and zeros or garbage are an empty one.
class Timeline {
 public:
  // Time is sampled this often, so that one answer may be out by this much, but not their sum.
  static constexpr Duration kStep{1 << 14};

  // Returns how much of this span no earlier one covered. Spans may come in any order. What lies
  // more than two seconds before another's end may count as not covered.
  Duration Add(Instant start, Instant end);

 private:
  static constexpr size_t kWords = 4096;
  static constexpr uint64_t kStepsPerWord = 32;

  // The high half says which steps the bits of the low half stand for.
  std::atomic<uint64_t> words_[kWords] = {};
};

}  // namespace quotarig::policy
