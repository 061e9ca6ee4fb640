// The client side of the channel between a process and the device. All functions are thread-safe.
#pragma once

#include <string_view>

#include "fakes/channel/protocol.h"

namespace quotarig::channel {

// Implementation details of GetAttachedState and Attach, which are inline because each kernel
// launch calls them about a dozen times.
inline constinit std::atomic<SharedState*> attached_state = nullptr;
[[gnu::cold]] SharedState* AttachOnce();

// Returns the SharedState, or null if this process has not attached.
inline SharedState* GetAttachedState() { return attached_state; }

// Connects to the device unless already connected. Returns null if there is no device, e.g. outside
// a pod. A forked child starts disconnected: the parent's SharedState is replaced by private zeroed
// memory at the same address. All functions below require a connection.
inline SharedState* Attach() {
  SharedState* state = GetAttachedState();
  return state != nullptr ? state : AttachOnce();
}

// Returns the calling thread's clock. Call PollDevice first if the program will see the value.
Instant Now();

// Advances the calling thread's clock by `cost`. Does nothing in real time.
void AdvanceClock(Duration cost);

// Call before reading anything that the device writes. Advances the clock by HostCosts::poll and
// yields to the device and other threads if an event is due, so that polling loops terminate.
// `is_pending` means that the caller is polling unfinished work; only such polls are
// fast-forwarded.
void PollDevice(bool is_pending = false);

// Polls of unfinished work cost HostCosts::poll each until a loop has spent this long in them. The
// rest of that wait is fast-forwarded, never past the next event.
inline constexpr Duration kExactPollingDuration = std::chrono::milliseconds(50);

// Call on entry to an API function. Clock reads before and after an API call time that call, so
// they are not counted as a polling loop unless the thread's wait is already being fast-forwarded.
inline void RecordApiCall(SharedState& state) {
  if (state.clock_poll_time != Duration(0) && state.gpu_poll_time < kExactPollingDuration) {
    state.clock_poll_time = {};
  }
}

// Timestamps `command` and appends it to the command ring. Does not advance the clock.
void SendCommand(const AsyncCommand& command);
// Like SendCommand, but writes only the kernel fields (a third of an AsyncCommand). `arguments`
// must stay valid until the kernel completes.
void SendKernel(uint32_t queue, SignalId completion, const KernelLaunch& launch,
                const void* arguments);
// True if kernel code is executed. Only the CPU backend's implementation of this header does that.
bool ExecutesKernelCode();

// Call after the process changes the value of `signal`.
void NotifySignalChanged(SignalId signal);

// Blocks until `dependencies` are satisfied (returns true) or the clock reaches `deadline` (returns
// false).
bool WaitUntil(const Dependencies& dependencies, Instant deadline);

// Call on entry to an API function. Returns the error status that the scenario injects into this
// call of `function`, or 0. Sends a request only if an event names the function.
int GetInjectedStatus(std::string_view function);

// Sends a request to the device and blocks until it responds.
Response SendRequest(Request request);
Response SendRequest(RequestKind kind, std::string_view text);  // truncates to kMaxNameLength

}  // namespace quotarig::channel
