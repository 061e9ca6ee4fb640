// Logs each thread's current runtime call, so that the harness can report a call that never
// returns. In virtual time, logging makes no system call and takes no time.
#pragma once

#include "base/time.h"
#include "harness/workload/protocol/shared_memory_layout.h"

namespace quotarig::workload {

struct CallClock {
  Instant GetTime() const;

  ClockState* state = nullptr;
  Duration monotonic_origin{};
};

void FreeThreadEntry(ThreadEntry& entry);

// One thread's entry in the log. It is freed on destruction.
class CallLog {
 public:
  CallLog(ProcessMemoryHeader& header, ThreadEntry& entry, CallClock clock)
      : header_(header), entry_(entry), clock_(clock) {}
  CallLog(const CallLog&) = delete;
  CallLog& operator=(const CallLog&) = delete;
  ~CallLog();

  // The calling thread's later ScopedCalls are logged here, as calls of the step `slot`.
  void SetCurrentStep(int slot);

 private:
  friend class ScopedCall;

  ProcessMemoryHeader& header_;
  ThreadEntry& entry_;
  const CallClock clock_;
  const char* function_ = nullptr;  // the name last copied into `entry_`
};

// Logs that the calling thread is in `function` for the lifetime of this object. Does nothing in a
// thread that has executed no step. REQUIRES: `function` has static storage duration, and the
// thread has no other ScopedCall.
class ScopedCall {
 public:
  explicit ScopedCall(const char* function);
  ScopedCall(const ScopedCall&) = delete;
  ScopedCall& operator=(const ScopedCall&) = delete;
  ~ScopedCall();

 private:
  CallLog* const log_;
};

// Returns `function(arguments...)`, logged under `name`.
template <typename Function, typename... Arguments>
auto InvokeLogged(const char* name, Function function, Arguments... arguments) {
  const ScopedCall call(name);
  return function(arguments...);
}

}  // namespace quotarig::workload
