#include "fakes/hsa/core/handlers.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <list>

#include "fakes/hsa/core/signals.h"
#include "fakes/hsa/memory/transfers.h"

namespace quotarig::fake_hsa {
namespace {

// The poll interval backs off to 1/16 of the time since a handler was last added.
constexpr Duration kMinPollInterval = std::chrono::microseconds(5);
constexpr Duration kMaxPollInterval = std::chrono::milliseconds(1);

struct RegisteredHandler {
  Handler handler;
  SignalWatch watch;
  uint64_t epoch;
};

struct HandlerRegistry {
  std::mutex mutex;
  bool started = false;
  std::list<RegisteredHandler> pending;
  std::atomic<uint64_t> epoch = 0;  // handlers from earlier epochs count as removed
};

// Returns true if any handler ran.
bool RunReadyHandlers(const HandlerRegistry& handlers, std::list<RegisteredHandler>& active) {
  bool any_ran = false;
  for (auto entry = active.begin(); entry != active.end();) {
    bool keep = entry->epoch == handlers.epoch;
    if (keep && entry->handler.is_ready()) {
      any_ran = true;
      ApplyCompletedTransfers();
      keep = entry->handler.run();
    }
    entry = keep ? std::next(entry) : active.erase(entry);
  }
  return any_ran;
}

void* RunHandlerLoop(void* /*unused*/) {
  HandlerRegistry& handlers = fakes::GetPerProcess<HandlerRegistry>();
  std::list<RegisteredHandler> active;
  Instant last_added_time = channel::Now();
  while (true) {
    const channel::Dependencies next_wakeup = MakeWakeupDependency();
    {
      const std::lock_guard lock(handlers.mutex);
      if (!handlers.pending.empty()) last_added_time = channel::Now();
      active.splice(active.end(), handlers.pending);
    }
    if (RunReadyHandlers(handlers, active)) {
      // Advances the clock, so that a handler that is always ready cannot livelock the simulation.
      channel::PollDevice(/*is_pending=*/true);
      continue;
    }
    const Instant now = channel::Now();
    const Duration poll_interval =
        std::clamp((now - last_added_time) / 16, kMinPollInterval, kMaxPollInterval);
    const bool needs_polling = std::ranges::any_of(
        active, [](RegisteredHandler& entry) { return entry.handler.needs_polling; });
    channel::WaitUntil(next_wakeup, needs_polling ? now + poll_interval : kInfiniteTime);
  }
}

// The thread blocks all POSIX signals.
bool StartHandlerThread() {
  sigset_t all_signals;
  sigset_t saved_mask;
  sigfillset(&all_signals);
  pthread_sigmask(SIG_SETMASK, &all_signals, &saved_mask);
  pthread_t thread;
  const bool started = pthread_create(&thread, nullptr, RunHandlerLoop, nullptr) == 0;
  pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
  if (started) pthread_detach(thread);
  return started;
}

}  // namespace

Status AddHandler(Handler handler) {
  HandlerRegistry& handlers = fakes::GetPerProcess<HandlerRegistry>();
  {
    const std::lock_guard lock(handlers.mutex);
    handlers.started = handlers.started || StartHandlerThread();
    if (!handlers.started) return Status::kOutOfResources;
    SignalWatch watch(handler.signal);
    handlers.pending.push_back({std::move(handler), std::move(watch), handlers.epoch});
  }
  NotifyWakeup();
  return Status::kSuccess;
}

void RemoveAllHandlers() {
  ++fakes::GetPerProcess<HandlerRegistry>().epoch;
  NotifyWakeup();
}

extern "C" {

Status hsa_amd_signal_async_handler(hsa::Signal signal, hsa::Condition condition, int64_t value,
                                    hsa::SignalHandler handler, void* data) {
  QUOTARIG_ENTER();
  if (handler == nullptr || condition > hsa::Condition::kGte) return Status::kInvalidArgument;
  const channel::Condition requested = MakeCondition(GetSignalId(signal), condition, value);
  if (requested.signal == channel::kNoSignal) return Status::kInvalidSignal;
  const auto observed_value = std::make_shared<int64_t>();
  const channel::Signal* slot = &GetSharedState().signals[requested.signal];
  return AddHandler(
      {.is_ready = [=] { return requested.IsSatisfiedBy(*observed_value = slot->value); },
       .run = [=] { return handler(*observed_value, data); },
       .signal = requested.signal});
}

Status hsa_amd_async_function(hsa::Callback callback, void* data) {
  QUOTARIG_ENTER();
  if (callback == nullptr) return Status::kInvalidArgument;
  const auto run = [=] {
    callback(data);
    return false;
  };
  return AddHandler({.is_ready = [] { return true; }, .run = run});
}

}  // extern "C"
}  // namespace quotarig::fake_hsa
