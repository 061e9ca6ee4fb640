// The members of Tracee that unit tests replace at link time. Define nothing else here.

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "harness/backend/sim/supervisor/tracee.h"

namespace quotarig::supervisor {

bool Tracee::Seize(pid_t pid) {
  constexpr uintptr_t kOptions = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD |
                                 PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                                 PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
  return ptrace(PTRACE_SEIZE, pid, nullptr, kOptions) == 0;
}

pid_t Tracee::WaitForStatus(pid_t tid, int& status, int options) {
  return waitpid(tid, &status, __WALL | options);
}

bool Tracee::HasPendingStatus() const {
  siginfo_t info{};
  waitid(P_PID, tid_, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL);
  return info.si_pid != 0;
}

Registers Tracee::registers() const {
  Registers registers{};
  if (ptrace(PTRACE_GETREGS, tid_, nullptr, &registers) != 0) registers.orig_rax = -1;
  return registers;
}

void Tracee::SetRegisters(const Registers& registers) const {
  ptrace(PTRACE_SETREGS, tid_, nullptr, &registers);
}

void Tracee::Resume(ResumeUntil until, int signal) const {
  constexpr __ptrace_request kRequests[] = {PTRACE_CONT, PTRACE_SYSCALL, PTRACE_SINGLESTEP,
                                            PTRACE_LISTEN};
  ptrace(kRequests[static_cast<int>(until)], tid_, nullptr, static_cast<uintptr_t>(signal));
}

std::optional<pid_t> Tracee::GetEventMessage() const {
  unsigned long message = 0;
  if (ptrace(PTRACE_GETEVENTMSG, tid_, nullptr, &message) != 0) return std::nullopt;
  return static_cast<pid_t>(message);
}

std::optional<siginfo_t> Tracee::GetSignalInfo() const {
  siginfo_t info{};
  if (ptrace(PTRACE_GETSIGINFO, tid_, nullptr, &info) != 0) return std::nullopt;
  return info;
}

void Tracee::SetSignalInfo(const siginfo_t& info) const {
  ptrace(PTRACE_SETSIGINFO, tid_, nullptr, &info);
}

void Tracee::Interrupt() const { ptrace(PTRACE_INTERRUPT, tid_, nullptr, nullptr); }

void Tracee::SignalProcess(int signal) const { kill(tid_, signal); }

void Tracee::QueueSignal(const siginfo_t& info, std::optional<pid_t> target_tid) const {
  if (target_tid) {
    syscall(SYS_rt_tgsigqueueinfo, tid_, *target_tid, info.si_signo, &info);
  } else {
    syscall(SYS_rt_sigqueueinfo, tid_, info.si_signo, &info);
  }
}

bool Tracee::IsInThreadGroup(pid_t pid) const { return syscall(SYS_tgkill, pid, tid_, 0) == 0; }

os::Fd Tracee::DuplicateFd(int fd) const {
  const os::Fd process(static_cast<int>(syscall(SYS_pidfd_open, tid_, 0)));
  return os::Fd(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), fd, 0)));
}

bool Tracee::Read(uint64_t address, void* data, size_t size) const {
  const iovec local{data, size};
  const iovec remote{reinterpret_cast<void*>(address), size};
  return process_vm_readv(tid_, &local, 1, &remote, 1, 0) == static_cast<ssize_t>(size);
}

bool Tracee::Write(uint64_t address, const void* data, size_t size) const {
  const iovec local{const_cast<void*>(data), size};
  const iovec remote{reinterpret_cast<void*>(address), size};
  return process_vm_writev(tid_, &local, 1, &remote, 1, 0) == static_cast<ssize_t>(size);
}

bool Tracee::Patch(uint64_t address, const void* data, size_t size) const {
  const os::Fd memory(open(GetProcPath("mem").c_str(), O_WRONLY | O_CLOEXEC));
  return pwrite(memory.get(), data, size, static_cast<off_t>(address)) ==
         static_cast<ssize_t>(size);
}

bool Tracee::WriteStack(uint64_t address, std::string bytes) const {
  if (Write(address, bytes.data(), bytes.size())) return true;
  bytes.resize((bytes.size() + 7) / 8 * 8);
  for (size_t offset = 0; offset < bytes.size(); offset += 8) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[offset], 8);
    if (ptrace(PTRACE_POKEDATA, tid_, address + offset, word) != 0) return false;
  }
  return true;
}

// A thread enters state S just before it checks whether it needs to sleep. /proc/TID/syscall stops
// showing "running" only once it has left the CPU, which may also be for disk I/O, so both files
// are read.
Tracee::KernelState Tracee::ReadKernelState() {
  char buffer[8];
  if (ReadCachedProcFile(syscall_, "syscall", buffer).starts_with("running")) {
    return KernelState::kRunning;
  }
  char stat_buffer[kStatBufferSize];
  switch (ReadStatFields(stat_buffer).front()) {
    case 'S':
      return ReadCachedProcFile(syscall_, "syscall", buffer).starts_with("running")
                 ? KernelState::kRunning
                 : KernelState::kAsleep;
    case 't':
    case 'T':
      return KernelState::kStopped;
    case 'Z':
    case 'X':
      return KernelState::kZombie;
    default:
      return KernelState::kRunning;
  }
}

std::optional<std::string> Tracee::ReadProcFile(const std::string& entry) const {
  return os::ReadFile(GetProcPath(entry));
}

std::string Tracee::GetProcPath(const std::string& entry) const {
  return "/proc/" + std::to_string(tid_) + "/" + entry;
}

}  // namespace quotarig::supervisor
