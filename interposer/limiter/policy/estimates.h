// What each kernel takes when no neighbour disturbs it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/time.h"

namespace quotarig::policy {

struct Estimate {
  uint64_t key;
  Duration mean;   // until it is known: what it last took beside neighbours, or 0
  Duration least;  // lately
  int samples;

  bool known() const { return samples > 0; }
  void Learn(Duration time);
};

// Starts as zero bytes, and touches only the pages that it uses.
class Estimates {
 public:
  // Makes a blank one if there is none, in place of another if need be. REQUIRES: `key` is not 0.
  Estimate& Of(uint64_t key) {
    Estimate& first = entries_[key >> (64 - kBits)];
    return first.key == key ? first : Search(key);
  }

 private:
  static constexpr int kBits = 14;
  static constexpr size_t kWays = 8;

  Estimate& Search(uint64_t key);

  Estimate entries_[(size_t{1} << kBits) + kWays];
  size_t evictions_;
};

}  // namespace quotarig::policy
