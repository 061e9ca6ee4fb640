#pragma once

#include <algorithm>
#include <cstdint>

namespace quotarig::scheduler {

// Resource amounts on one GPU: a demand, a capacity or the allocated total.
struct ResourceUsage {
  int64_t slots = 0;
  int64_t cus = 0;  // as the scheduler counts them
  int64_t memory_mib = 0;
  int64_t requested_centi_cus = 0;  // `cus` before rounding, in hundredths

  ResourceUsage& operator+=(const ResourceUsage& other) {
    return *this = {slots + other.slots, cus + other.cus, memory_mib + other.memory_mib,
                    requested_centi_cus + other.requested_centi_cus};
  }
  ResourceUsage& operator-=(const ResourceUsage& other) {
    return *this += {-other.slots, -other.cus, -other.memory_mib, -other.requested_centi_cus};
  }
};

inline int64_t ComputeElementwiseMax(int64_t a, int64_t b) { return std::max(a, b); }
inline ResourceUsage ComputeElementwiseMax(const ResourceUsage& a, const ResourceUsage& b) {
  return {std::max(a.slots, b.slots), std::max(a.cus, b.cus), std::max(a.memory_mib, b.memory_mib),
          std::max(a.requested_centi_cus, b.requested_centi_cus)};
}

// Accumulates the usage of a pod's containers, which must be added in order. An init container
// overlaps only the non-init containers that precede it. `Amount` is int64_t or ResourceUsage.
template <typename Amount>
struct PodUsage {
  Amount peak{};
  Amount after_init{};

  void AddContainer(const Amount& amount, bool is_init) {
    Amount running = after_init;
    running += amount;
    peak = ComputeElementwiseMax(peak, running);
    if (!is_init) after_init = running;
  }
};

// Returns the allocatable capacity for `amount` on a node whose Node::overcommit is `factor`.
inline int64_t ApplyOvercommit(int64_t amount, double factor) {
  constexpr double kRoundingSlack = 1e-6;  // 100 * 1.15 is 114.999... in binary
  constexpr double kMaxAmount = 0x1p48;    // a sum over a node's GPUs cannot overflow
  return static_cast<int64_t>(
      std::min(static_cast<double>(amount) * factor + kRoundingSlack, kMaxAmount));
}

}  // namespace quotarig::scheduler
