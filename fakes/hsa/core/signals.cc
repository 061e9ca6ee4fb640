#include "fakes/hsa/core/signals.h"

#include <algorithm>
#include <deque>

#include "fakes/hsa/memory/transfers.h"
#include "fakes/hsa/queue/queues.h"

namespace quotarig::fake_hsa {
namespace {

using channel::kNoSignal;
using channel::SignalId;

struct SignalAllocator {
  std::mutex mutex;
  SignalId next_unused_id = 1;
  std::deque<SignalId> free_ids;
};

channel::Signal& GetSignalSlot(hsa::Signal signal) {
  return *reinterpret_cast<channel::Signal*>(signal.handle);
}

// `value` may indicate that a copy has completed, so its data must be written before the program
// sees the value.
int64_t FlushAndReturn(int64_t value) {
  ApplyCompletedTransfers();
  return value;
}

void SyncWithDevice() {
  GetSharedState();
  channel::PollDevice();
}

void NotifyChanged(hsa::Signal signal) {
  const SignalId id = GetSignalId(signal);
  if (id == kNoSignal) return;
  channel::NotifySignalChanged(id);
  if (GetSignalSlot(signal).notifies_wakeup != 0) NotifyWakeup();
}

int64_t LoadSignal(hsa::Signal signal) {
  GetSharedState();
  channel::PollDevice(GetSignalSlot(signal).value > 0);
  return FlushAndReturn(GetSignalSlot(signal).value);
}

void StoreSignal(hsa::Signal signal, int64_t value) {
  channel::Signal& slot = GetSignalSlot(signal);
  if (slot.kind == kDoorbellSignal) {
    slot.value.store(value, std::memory_order_release);
    RingDoorbell(reinterpret_cast<hsa::Queue*>(slot.owner), value);
  } else {
    slot.value = value;
    NotifyChanged(signal);
  }
}

int64_t ExchangeSignal(hsa::Signal signal, int64_t value) {
  SyncWithDevice();
  const int64_t previous = GetSignalSlot(signal).value.exchange(value);
  NotifyChanged(signal);
  return FlushAndReturn(previous);
}

int64_t CompareAndSwap(hsa::Signal signal, int64_t expected, int64_t value) {
  SyncWithDevice();
  if (GetSignalSlot(signal).value.compare_exchange_strong(expected, value)) NotifyChanged(signal);
  return FlushAndReturn(expected);
}

Instant ComputeDeadline(uint64_t timeout_ticks) {
  return SaturatingAdd(channel::Now(), Duration(std::min<uint64_t>(timeout_ticks, INT64_MAX)));
}

int64_t WaitForSignal(hsa::Signal signal, hsa::Condition condition, int64_t value,
                      uint64_t timeout) {
  const SignalId id = GetSignalId(signal);
  if (id == kNoSignal) {
    quotarig_report_unsupported("waiting for a doorbell, or a destroyed or inherited signal");
    return LoadSignal(signal);
  }
  channel::WaitUntil({.count = 1, .conditions = {MakeCondition(id, condition, value)}},
                     ComputeDeadline(timeout));
  return FlushAndReturn(GetSignalSlot(signal).value);
}

Status CreateSignal(int64_t value, uint32_t consumer_count, const hsa::Agent* consumers,
                    hsa::Signal* signal) {
  if (signal == nullptr || (consumer_count > 0 && consumers == nullptr)) {
    return Status::kInvalidArgument;
  }
  const SignalId id = AllocateSignal(value);
  if (id == kNoSignal) {
    quotarig_report_unsupported("more than 65535 signals in a process");
    return Status::kOutOfResources;
  }
  *signal = {ToAddress(&GetSharedState().signals[id])};
  return Status::kSuccess;
}

Status ReadTimestamps(hsa::Signal signal, hsa::ProfilingTime* time) {
  if (time == nullptr) return Status::kInvalidArgument;
  if (GetSignalId(signal) == kNoSignal) return Status::kInvalidSignal;
  *time = {ToTicks(GetSignalSlot(signal).start), ToTicks(GetSignalSlot(signal).end)};
  return Status::kSuccess;
}

}  // namespace

SignalId AllocateSignal(int64_t value) {
  channel::SharedState& state = GetSharedState();
  SignalAllocator& allocator = fakes::GetPerProcess<SignalAllocator>();
  const std::lock_guard lock(allocator.mutex);
  SignalId id = kNoSignal;
  if (!allocator.free_ids.empty()) {
    id = allocator.free_ids.front();
    allocator.free_ids.pop_front();
  } else if (allocator.next_unused_id < channel::kMaxSignals) {
    id = allocator.next_unused_id++;
  } else {
    return kNoSignal;
  }
  channel::Signal& signal = state.signals[id];
  signal.kind = kUserSignal;
  signal.start = signal.end = kStartTime;
  signal.value = value;
  return id;
}

void FreeSignal(SignalId id) {
  channel::Signal& signal = GetSharedState().signals[id];
  SignalAllocator& allocator = fakes::GetPerProcess<SignalAllocator>();
  const std::lock_guard lock(allocator.mutex);
  signal.kind = 0;
  if (signal.notifies_wakeup == 0) allocator.free_ids.push_back(id);
}

SignalId GetSignalId(hsa::Signal signal) {
  const channel::SharedState& state = GetSharedState();
  const uint64_t offset = signal.handle - ToAddress(state.signals);
  if (offset >= sizeof state.signals || offset % sizeof(channel::Signal) != 0) return kNoSignal;
  const auto id = static_cast<SignalId>(offset / sizeof(channel::Signal));
  return state.signals[id].kind == kUserSignal ? id : kNoSignal;
}

channel::Dependencies MakeZeroDependency(SignalId id) { return {.count = 1, .conditions = {{id}}}; }

channel::Condition MakeCondition(SignalId id, hsa::Condition condition, int64_t value) {
  return {id, static_cast<channel::Comparison>(condition), value};
}

SignalWatch::SignalWatch(SignalId id) : id_(id) {
  if (id_ != kNoSignal) ++GetSharedState().signals[id_].notifies_wakeup;
}

SignalWatch::~SignalWatch() {
  if (id_ == kNoSignal) return;
  channel::Signal& signal = GetSharedState().signals[id_];
  SignalAllocator& allocator = fakes::GetPerProcess<SignalAllocator>();
  const std::lock_guard lock(allocator.mutex);
  if (--signal.notifies_wakeup == 0 && signal.kind == 0) allocator.free_ids.push_back(id_);
}

void NotifyWakeup() {
  ++GetSharedState().signals[channel::kWakeupSignal].value;
  channel::NotifySignalChanged(channel::kWakeupSignal);
}

channel::Dependencies MakeWakeupDependency() {
  const int64_t wakeup_count = GetSharedState().signals[channel::kWakeupSignal].value;
  return {.count = 1,
          .conditions = {{channel::kWakeupSignal, channel::Comparison::kNotEqual, wakeup_count}}};
}

extern "C" {

Status hsa_signal_create(int64_t value, uint32_t consumer_count, const hsa::Agent* consumers,
                         hsa::Signal* signal) {
  QUOTARIG_ENTER();
  return CreateSignal(value, consumer_count, consumers, signal);
}

Status hsa_amd_signal_create(int64_t value, uint32_t consumer_count, const hsa::Agent* consumers,
                             uint64_t /*attributes*/, hsa::Signal* signal) {
  QUOTARIG_ENTER();
  return CreateSignal(value, consumer_count, consumers, signal);
}

Status hsa_signal_destroy(hsa::Signal signal) {
  QUOTARIG_ENTER();
  if (signal.handle == 0) return Status::kInvalidArgument;
  const SignalId id = GetSignalId(signal);
  if (id == kNoSignal) return Status::kInvalidSignal;
  FreeSignal(id);
  return Status::kSuccess;
}

// Every memory order is implemented as sequentially consistent.
#define LOAD(name, ...) \
  int64_t name(hsa::Signal signal) { return LoadSignal(signal); }
#define STORE(name, ...) \
  void name(hsa::Signal signal, int64_t value) { StoreSignal(signal, value); }
#define MODIFY(name, operation)                   \
  void name(hsa::Signal signal, int64_t value) {  \
    GetSignalSlot(signal).value.operation(value); \
    NotifyChanged(signal);                        \
  }
#define EXCHANGE(name, ...) \
  int64_t name(hsa::Signal signal, int64_t value) { return ExchangeSignal(signal, value); }
#define CAS(name, ...)                                                \
  int64_t name(hsa::Signal signal, int64_t expected, int64_t value) { \
    return CompareAndSwap(signal, expected, value);                   \
  }
#define WAIT(name, ...)                                                                       \
  int64_t name(hsa::Signal signal, hsa::Condition condition, int64_t value, uint64_t timeout, \
               hsa::WaitState) {                                                              \
    return WaitForSignal(signal, condition, value, timeout);                                  \
  }

QUOTARIG_HSA_ACQUIRING(LOAD, hsa_signal_load, )
QUOTARIG_HSA_RELEASING(STORE, hsa_signal_store, )
QUOTARIG_HSA_ANY_ORDER(MODIFY, hsa_signal_add, fetch_add)
QUOTARIG_HSA_ANY_ORDER(MODIFY, hsa_signal_subtract, fetch_sub)
QUOTARIG_HSA_ANY_ORDER(MODIFY, hsa_signal_and, fetch_and)
QUOTARIG_HSA_ANY_ORDER(MODIFY, hsa_signal_or, fetch_or)
QUOTARIG_HSA_ANY_ORDER(MODIFY, hsa_signal_xor, fetch_xor)
QUOTARIG_HSA_ANY_ORDER(EXCHANGE, hsa_signal_exchange, )
QUOTARIG_HSA_ANY_ORDER(CAS, hsa_signal_cas, )
QUOTARIG_HSA_ACQUIRING(WAIT, hsa_signal_wait, )

void hsa_signal_silent_store_relaxed(hsa::Signal signal, int64_t value) {
  GetSignalSlot(signal).value = value;
}
void hsa_signal_silent_store_screlease(hsa::Signal signal, int64_t value) {
  GetSignalSlot(signal).value = value;
}

Status hsa_amd_signal_value_pointer(hsa::Signal signal, volatile int64_t** pointer) {
  QUOTARIG_ENTER();
  if (pointer == nullptr) return Status::kInvalidArgument;
  if (GetSignalId(signal) == kNoSignal) return Status::kInvalidSignal;
  *pointer = reinterpret_cast<int64_t*>(&GetSignalSlot(signal).value);
  return Status::kSuccess;
}

uint32_t hsa_amd_signal_wait_any(uint32_t count, hsa::Signal* signals, hsa::Condition* conditions,
                                 int64_t* values, uint64_t timeout, hsa::WaitState /*state*/,
                                 int64_t* satisfying_value) {
  constexpr uint32_t kNone = UINT32_MAX;
  if (!IsInitialized() || count == 0) return kNone;
  std::vector<SignalWatch> watches;
  watches.reserve(count);
  for (uint32_t i = 0; i < count; ++i) {
    if (GetSignalId(signals[i]) == kNoSignal) return kNone;
    watches.emplace_back(GetSignalId(signals[i]));
  }
  const Instant deadline = ComputeDeadline(timeout);
  SyncWithDevice();
  while (true) {
    const channel::Dependencies next_wakeup = MakeWakeupDependency();
    for (uint32_t i = 0; i < count; ++i) {
      const int64_t value = FlushAndReturn(GetSignalSlot(signals[i]).value);
      if (!MakeCondition(kNoSignal, conditions[i], values[i]).IsSatisfiedBy(value)) continue;
      if (satisfying_value != nullptr) *satisfying_value = value;
      return i;
    }
    if (channel::Now() >= deadline) return kNone;
    channel::WaitUntil(next_wakeup, deadline);
  }
}

// The device always timestamps completion signals, so this is a no-op.
Status hsa_amd_profiling_async_copy_enable(bool /*enable*/) {
  QUOTARIG_ENTER();
  return Status::kSuccess;
}

Status hsa_amd_profiling_get_dispatch_time(hsa::Agent agent, hsa::Signal signal,
                                           hsa::ProfilingTime* time) {
  QUOTARIG_ENTER();
  if (FindAgent(agent.handle) == nullptr) return Status::kInvalidAgent;
  return ReadTimestamps(signal, time);
}

Status hsa_amd_profiling_get_async_copy_time(hsa::Signal signal, hsa::ProfilingTime* time) {
  QUOTARIG_ENTER();
  return ReadTimestamps(signal, time);
}

Status hsa_amd_profiling_convert_tick_to_system_domain(hsa::Agent agent, uint64_t agent_tick,
                                                       uint64_t* system_tick) {
  QUOTARIG_ENTER();
  if (FindAgent(agent.handle) == nullptr) return Status::kInvalidAgent;
  if (system_tick == nullptr) return Status::kInvalidArgument;
  *system_tick = ToTicks(kStartTime) + agent_tick;
  return Status::kSuccess;
}

}  // extern "C"
}  // namespace quotarig::fake_hsa
