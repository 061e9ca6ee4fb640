#pragma once

#include <cstdint>

namespace quotarig {

// SplitMix64. Used instead of the standard distributions, whose output differs between standard
// libraries, so that a seed always reproduces the same run.
class Random {
 public:
  constexpr explicit Random(uint64_t seed) : state_(seed) {}

  // Creates an independent generator for each `stream`, so that drawing from one stream does not
  // affect another.
  constexpr Random(uint64_t seed, uint64_t stream)
      : state_(Random(Random(seed).Next() + stream).Next()) {}

  constexpr uint64_t Next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  // Returns a value in [0, bound). REQUIRES: 0 < bound << 2^64, so that modulo bias is negligible.
  constexpr uint64_t NextBelow(uint64_t bound) { return Next() % bound; }

  // Returns a value in [0, 1).
  constexpr double NextDouble() { return static_cast<double>(Next() >> 11) * 0x1p-53; }

 private:
  uint64_t state_;
};

}  // namespace quotarig
