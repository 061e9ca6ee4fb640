#include "harness/backend/sim/supervisor/resource_usage.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "harness/backend/sim/supervisor/clocks.h"

namespace quotarig::supervisor {
namespace {

rusage MakeUsage(Duration cpu_time) { return {.ru_utime = ToTimeval(cpu_time)}; }

int64_t EmulateGetrusage(const Thread& thread) {
  const int who = thread.syscall.entry_regs.int_arg(0);
  if (who != RUSAGE_SELF && who != RUSAGE_THREAD && who != RUSAGE_CHILDREN) return -EINVAL;
  const Duration cpu_time = who == RUSAGE_SELF     ? thread.process->cpu_clock
                            : who == RUSAGE_THREAD ? thread.cpu_clock()
                                                   : thread.process->children_cpu_time;
  return thread.tracee.Write(thread.syscall.entry_regs.arg(1), MakeUsage(cpu_time)) ? 0 : -EFAULT;
}

int64_t EmulateTimes(const Thread& thread, Duration uptime) {
  const uint64_t address = thread.syscall.entry_regs.arg(0);
  const tms times{.tms_utime = ToClockTicks(thread.process->cpu_clock),
                  .tms_cutime = ToClockTicks(thread.process->children_cpu_time)};
  return address == 0 || thread.tracee.Write(address, times) ? ToClockTicks(uptime) : -EFAULT;
}

// The host's memory, on an otherwise idle machine.
int64_t EmulateSysinfo(const Thread& thread, Duration uptime) {
  struct sysinfo host {};
  sysinfo(&host);
  const struct sysinfo info = {.uptime = std::chrono::ceil<std::chrono::seconds>(uptime).count(),
                               .totalram = host.totalram,
                               .freeram = host.totalram,
                               .totalswap = host.totalswap,
                               .freeswap = host.totalswap,
                               .procs = static_cast<uint16_t>(thread.container().thread_count),
                               .mem_unit = host.mem_unit};
  return thread.tracee.Write(thread.syscall.entry_regs.arg(0), info) ? 0 : -EFAULT;
}

}  // namespace

int64_t ToClockTicks(Duration time) {
  return time / (Duration(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK));
}

std::optional<int64_t> EmulateUsageSyscall(const Thread& thread, Instant now) {
  switch (thread.syscall.entry_regs.number()) {
    case SYS_getrusage:
      return EmulateGetrusage(thread);
    case SYS_times:
      return EmulateTimes(thread, GetUptime(now));
    case SYS_sysinfo:
      return EmulateSysinfo(thread, GetUptime(now));
    default:
      return std::nullopt;
  }
}

CpuTimes GetCpuTimes(Tracer& tracer, const Task& task) {
  const Thread* thread = tracer.FindThread(task.serial);
  if (thread == nullptr) return task.final_cpu_times;
  return {thread->process->cpu_clock, thread->process->children_cpu_time};
}

void AccountForWaitedChild(Tracer& tracer, const Thread& thread, int64_t result) {
  const Registers& regs = thread.syscall.entry_regs;
  const bool is_waitid = regs.number() == SYS_waitid;
  if ((!is_waitid && regs.number() != SYS_wait4) || result < 0) return;
  const std::optional<siginfo_t> info =
      is_waitid ? thread.tracee.Read<siginfo_t>(regs.arg(2)) : std::nullopt;
  const auto child_id = static_cast<pid_t>(info ? info->si_pid : result);
  std::map<pid_t, Task>& tasks = thread.container().tasks;
  const auto child = tasks.find(child_id);
  if (child == tasks.end()) return;

  const CpuTimes times = GetCpuTimes(tracer, child->second);
  const Duration total = times.own + times.children;
  const uint64_t usage_address = regs.arg(is_waitid ? 4 : 3);
  if (usage_address != 0) thread.tracee.Write(usage_address, MakeUsage(total));
  const bool has_exited = tracer.FindThread(child->second.serial) == nullptr;
  if (has_exited && !(is_waitid && (regs.arg(3) & WNOWAIT) != 0)) {
    thread.process->children_cpu_time += total;
    tasks.erase(child);
  }
}

}  // namespace quotarig::supervisor
