#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace quotarig {

// A set of compute units, numbered as in HSA_CU_MASK. Trivially copyable, so it can be stored in
// shared memory.
class CuMask {
 public:
  static constexpr int kCapacity = 1024;  // the driver truncates masks to this many bits

  static constexpr CuMask FirstN(int count) {
    CuMask mask;
    for (int word = 0; word < count / 64; ++word) mask.words_[word] = ~uint64_t{0};
    if (count % 64 > 0) mask.words_[count / 64] = (uint64_t{1} << (count % 64)) - 1;
    return mask;
  }

  // REQUIRES: 0 <= cu < kCapacity.
  constexpr void Set(int cu) { words_[cu / 64] |= uint64_t{1} << (cu % 64); }
  constexpr bool Has(int cu) const { return ((words_[cu / 64] >> (cu % 64)) & 1) != 0; }

  constexpr int count() const {
    int total = 0;
    for (uint64_t word : words_) total += std::popcount(word);
    return total;
  }
  constexpr bool empty() const { return *this == CuMask(); }

  constexpr bool operator==(const CuMask&) const = default;
  constexpr CuMask operator&(const CuMask& other) const {
    return Combine(other, [](uint64_t a, uint64_t b) { return a & b; });
  }
  constexpr CuMask operator|(const CuMask& other) const {
    return Combine(other, [](uint64_t a, uint64_t b) { return a | b; });
  }
  constexpr CuMask Without(const CuMask& other) const {
    return Combine(other, [](uint64_t a, uint64_t b) { return a & ~b; });
  }

 private:
  template <typename Operation>
  constexpr CuMask Combine(const CuMask& other, Operation operation) const {
    CuMask result;
    for (int i = 0; i < kCapacity / 64; ++i) {
      result.words_[i] = operation(words_[i], other.words_[i]);
    }
    return result;
  }

  std::array<uint64_t, kCapacity / 64> words_{};
};

}  // namespace quotarig
