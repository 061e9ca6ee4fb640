#include "harness/support/os/signals.h"

#include <sys/time.h>

#include <atomic>
#include <bit>
#include <csignal>

namespace quotarig::os {
namespace {

// Bit masks indexed by signal number.
std::atomic<uint32_t> pending_signals = 0;
std::atomic<uint32_t> from_terminal = 0;
std::atomic<bool> tick_pending = false;

void InstallHandler(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO;
  sigaction(signal, &action, nullptr);
  sigset_t signal_set;
  sigemptyset(&signal_set);
  sigaddset(&signal_set, signal);
  sigprocmask(SIG_UNBLOCK, &signal_set, nullptr);
}

void RecordInterrupt(int signal, siginfo_t* info, void* /*context*/) {
  if (info->si_code == SI_KERNEL) from_terminal |= 1U << signal;
  pending_signals |= 1U << signal;
}

void SetTimer(Duration period) {
  const timeval interval{period.count() / 1'000'000'000, period.count() / 1000 % 1'000'000};
  const itimerval timer{interval, interval};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

}  // namespace

void InstallInterruptHandlers() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    struct sigaction current {};
    sigaction(signal, nullptr, &current);
    if (current.sa_handler == SIG_IGN && signal == SIGHUP) continue;
    InstallHandler(signal, RecordInterrupt);
  }
}

void InstallForwardedSignalHandlers() {
  for (const int signal : {SIGUSR1, SIGUSR2, SIGWINCH}) InstallHandler(signal, RecordInterrupt);
}

std::optional<Interrupt> PopInterrupt() {
  if (pending_signals == 0) return std::nullopt;
  const int signal = std::countr_zero(pending_signals.load());
  const uint32_t bit = 1U << signal;
  pending_signals &= ~bit;
  return Interrupt{signal, (from_terminal.fetch_and(~bit) & bit) != 0};
}

IntervalTimer::IntervalTimer(Duration period) {
  InstallHandler(SIGALRM, [](int, siginfo_t*, void*) { tick_pending = true; });
  SetTimer(period);
}

IntervalTimer::~IntervalTimer() { SetTimer({}); }

bool IntervalTimer::IsTickPending() { return tick_pending; }

bool IntervalTimer::ConsumeTick() { return IsTickPending() && tick_pending.exchange(false); }

}  // namespace quotarig::os
