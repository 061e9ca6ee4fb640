// Signal handlers that only set flags. Each signal also makes a blocking system call fail with
// EINTR.
#pragma once

#include <optional>

#include "base/time.h"

namespace quotarig::os {

struct Interrupt {
  int signal;
  bool from_terminal;  // if so, the whole foreground process group received it
};

// Records SIGINT, SIGTERM, SIGQUIT and, except under nohup, SIGHUP for PopInterrupt.
void InstallInterruptHandlers();
// Does the same for SIGUSR1, SIGUSR2 and SIGWINCH, for a process that forwards signals.
void InstallForwardedSignalHandlers();
// Clears and returns the lowest-numbered pending signal, or returns nullopt if there is none.
std::optional<Interrupt> PopInterrupt();

// Sets a flag every `period` of real time, using SIGALRM. At most one instance may exist at a time.
class IntervalTimer {
 public:
  explicit IntervalTimer(Duration period);
  IntervalTimer(const IntervalTimer&) = delete;
  IntervalTimer& operator=(const IntervalTimer&) = delete;
  ~IntervalTimer();

  static bool IsTickPending();
  static bool ConsumeTick();
};

}  // namespace quotarig::os
