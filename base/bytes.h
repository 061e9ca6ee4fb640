#pragma once

#include <compare>
#include <cstdint>

namespace quotarig {

// An amount of memory. Arithmetic is unchecked: compare before subtracting.
class Bytes {
 public:
  constexpr Bytes() = default;
  constexpr explicit Bytes(uint64_t count) : count_(count) {}

  constexpr uint64_t count() const { return count_; }
  constexpr uint64_t whole_mib() const { return count_ >> 20; }

  constexpr auto operator<=>(const Bytes&) const = default;  // NOLINT(modernize-use-nullptr)
  constexpr Bytes operator+(Bytes other) const { return Bytes(count_ + other.count_); }
  constexpr Bytes operator-(Bytes other) const { return Bytes(count_ - other.count_); }
  constexpr Bytes& operator+=(Bytes other) { return *this = *this + other; }
  constexpr Bytes& operator-=(Bytes other) { return *this = *this - other; }

 private:
  uint64_t count_ = 0;
};

constexpr Bytes KiB(uint64_t count) { return Bytes(count << 10); }
constexpr Bytes MiB(uint64_t count) { return Bytes(count << 20); }
constexpr Bytes GiB(uint64_t count) { return Bytes(count << 30); }

}  // namespace quotarig
