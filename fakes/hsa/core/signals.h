// HSA signals. A handle is the address of a channel::Signal: a slot in the SharedState, or a
// queue's doorbell.
#pragma once

#include <utility>

#include "fakes/hsa/core/runtime.h"

namespace quotarig::fake_hsa {

// AMD's values of Signal::kind. A doorbell's `owner` is its hsa::Queue.
inline constexpr int64_t kUserSignal = 1;
inline constexpr int64_t kDoorbellSignal = -1;

// Returns kNoSignal if all slots are in use.
channel::SignalId AllocateSignal(int64_t value);
void FreeSignal(channel::SignalId id);

// Returns kNoSignal unless this process created `signal` and has not destroyed it.
channel::SignalId GetSignalId(hsa::Signal signal);

// Returns a dependency that is satisfied when signal `id` is 0.
channel::Dependencies MakeZeroDependency(channel::SignalId id);

channel::Condition MakeCondition(channel::SignalId id, hsa::Condition condition, int64_t value);

// While this object exists, each change of the signal increments kWakeupSignal, and the signal's
// slot is not reused. This lets a thread wait for any number of signals. Does nothing for
// kNoSignal.
class SignalWatch {
 public:
  explicit SignalWatch(channel::SignalId id);
  SignalWatch(SignalWatch&& other) noexcept : id_(std::exchange(other.id_, channel::kNoSignal)) {}
  ~SignalWatch();

 private:
  channel::SignalId id_;
};

void NotifyWakeup();

// Returns a dependency that is satisfied when kWakeupSignal next changes. Call it before reading
// the signals, to avoid a lost wakeup.
channel::Dependencies MakeWakeupDependency();

}  // namespace quotarig::fake_hsa
