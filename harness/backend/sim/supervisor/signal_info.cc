#include "harness/backend/sim/supervisor/signal_info.h"

#include <sys/syscall.h>

#include <csignal>
#include <optional>

namespace quotarig::supervisor {
namespace {

bool MayNeedRewrite(const Thread& thread, int64_t signal) {
  return signal == SIGCHLD || (signal > 0 && thread.process->timers);
}

void RewriteSignalInfo(const Thread& thread, siginfo_t& info) {
  // A positive si_code means that the kernel sent the signal.
  if (info.si_signo == SIGCHLD && info.si_code > 0) info.si_utime = info.si_stime = 0;
  if (thread.process->timers) thread.process->timers->OnSignalDequeued(info);
}

}  // namespace

void VirtualizeDeliveredSignal(const Thread& thread, int signal) {
  if (!MayNeedRewrite(thread, signal)) return;
  std::optional<siginfo_t> info = thread.tracee.GetSignalInfo();
  if (!info) return;
  RewriteSignalInfo(thread, *info);
  thread.tracee.SetSignalInfo(*info);
}

void VirtualizeAcceptedSignal(const Thread& thread, int64_t result) {
  const Registers& regs = thread.syscall.entry_regs;
  if (regs.number() != SYS_rt_sigtimedwait || !MayNeedRewrite(thread, result)) return;
  std::optional<siginfo_t> info = thread.tracee.Read<siginfo_t>(regs.arg(1));
  if (!info) return;
  RewriteSignalInfo(thread, *info);
  thread.tracee.Write(regs.arg(1), *info);
}

}  // namespace quotarig::supervisor
