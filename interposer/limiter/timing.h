// The HSA clock, and the completion signals in which the GPU stores dispatch timestamps.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/time.h"
#include "interposer/limiter/runtime.h"

namespace quotarig::limiter {

// HSA's system clock, the time base of dispatch timestamps. It is the same in all processes of a
// host.
class HsaClock {
 public:
  HsaClock() {
    uint64_t hertz = 0;
    runtime.hsa_system_get_info(hsa::SystemInfo::kTimestampFrequency, &hertz);
    if (hertz != 0) scale_ = (uint64_t{1'000'000'000} << 32) / hertz;
  }

  Instant ToInstant(uint64_t ticks) const {
    return Instant(Duration(static_cast<int64_t>(__uint128_t{ticks} * scale_ >> 32)));
  }

  Instant GetTime() const {
    uint64_t ticks = 0;
    runtime.hsa_system_get_info(hsa::SystemInfo::kTimestamp, &ticks);
    return ToInstant(ticks);
  }

 private:
  uint64_t scale_ = uint64_t{1} << 32;
};

struct TimingSignal {
  hsa::Signal handle;
  volatile int64_t* value;  // changes from 1 to 0 once the timestamps are written
};

// A free list of signals that raise no interrupt. All zero bytes are an empty pool.
class SignalPool {
 public:
  // Creates signals until `count` are free. Returns false if HSA fails to create one.
  bool Reserve(size_t count) {
    constexpr uint64_t kGpuOnly = 1;
    for (; free_count_ < count; ++free_count_) {
      TimingSignal& signal = free_signals_[free_count_];
      if (runtime.hsa_amd_signal_create(1, 0, nullptr, kGpuOnly, &signal.handle) !=
              hsa::Status::kSuccess ||
          runtime.hsa_amd_signal_value_pointer(signal.handle, &signal.value) !=
              hsa::Status::kSuccess) {
        return false;
      }
    }
    return true;
  }

  TimingSignal Acquire() {
    *free_signals_[--free_count_].value = 1;
    return free_signals_[free_count_];
  }

  void Release(const TimingSignal& signal) {
    if (free_count_ < kCapacity) free_signals_[free_count_++] = signal;
  }

  void Clear() { free_count_ = 0; }

 private:
  static constexpr size_t kCapacity = 1 << 16;

  size_t free_count_;
  TimingSignal free_signals_[kCapacity];
};

}  // namespace quotarig::limiter
