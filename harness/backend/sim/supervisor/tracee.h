// The ptrace and /proc operations on one traced thread.
//
// A tracee can be killed at any time, so these do not treat ESRCH as an error: waitpid reports the
// exit.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <csignal>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "harness/backend/sim/supervisor/memory_maps.h"
#include "harness/support/os/file.h"

namespace quotarig::supervisor {

// Syscall numbers that are missing from the oldest supported kernel headers.
inline constexpr int kPidfdSendSignal = 424;
inline constexpr int kPidfdOpen = 434;
inline constexpr int kClone3 = 435;
inline constexpr int kOpenat2 = 437;
inline constexpr int kFaccessat2 = 439;
inline constexpr int kEpollPwait2 = 441;
inline constexpr int kFutexWaitv = 449;
inline constexpr int kFchmodat2 = 452;

// The registers at a ptrace-stop, with accessors for the syscall ABI.
struct Registers : user_regs_struct {
  int64_t number() const { return static_cast<int64_t>(orig_rax); }
  int64_t result() const { return static_cast<int64_t>(rax); }
  uint64_t arg(int index) const { return this->*kArguments[index]; }
  int int_arg(int index) const { return static_cast<int>(arg(index)); }
  void set_arg(int index, uint64_t value) { this->*kArguments[index] = value; }

  static constexpr unsigned long long user_regs_struct::*kArguments[] = {
      &user_regs_struct::rdi, &user_regs_struct::rsi, &user_regs_struct::rdx,
      &user_regs_struct::r10, &user_regs_struct::r8,  &user_regs_struct::r9};
};

class Tracee {
 public:
  enum class ResumeUntil { kNextTrap, kSyscallExit, kNextInstruction, kContinued };
  enum class KernelState { kRunning, kAsleep, kStopped, kZombie };
  struct FileLocation {
    uint64_t device;
    uint64_t inode;
    uint64_t offset;
  };
  // Fields of /proc/TID/stat.
  struct Usage {
    Duration cpu_time{};
    uint64_t major_fault_count = 0;
    uint64_t resident_page_count = 0;  // of its process
  };

  explicit Tracee(pid_t tid) : tid_(tid) {}

  pid_t tid() const { return tid_; }

  // The primitives, in tracee_primitives.cc. Unit tests link their own definitions of these
  // instead, so the supervisor must not trace, signal or wait for a thread in any other way.

  // Attaches to `pid` and its future descendants, with PTRACE_O_EXITKILL. Returns false and sets
  // errno on failure.
  static bool Seize(pid_t pid);
  // waitpid with __WALL. `tid` may be -1.
  static pid_t WaitForStatus(pid_t tid, int& status, int options);
  bool HasPendingStatus() const;

  // These six require a ptrace-stop. The optional results are unset if the tracee has been killed.
  Registers registers() const;
  void SetRegisters(const Registers& registers) const;
  void Resume(ResumeUntil until, int signal = 0) const;
  std::optional<pid_t> GetEventMessage() const;
  std::optional<siginfo_t> GetSignalInfo() const;
  void SetSignalInfo(const siginfo_t& info) const;

  void Interrupt() const;
  void SignalProcess(int signal) const;
  // Sends `info` to this thread group leader's process, or only to its thread `target_tid`.
  void QueueSignal(const siginfo_t& info, std::optional<pid_t> target_tid) const;
  bool IsInThreadGroup(pid_t pid) const;
  // Returns a duplicate of this thread group leader's `fd`; invalid if the host denies pidfd_getfd.
  os::Fd DuplicateFd(int fd) const;

  bool Read(uint64_t address, void* data, size_t size) const;
  bool Write(uint64_t address, const void* data, size_t size) const;
  // Like Write, but through /proc/TID/mem, which can also modify code. Some hosts deny that.
  bool Patch(uint64_t address, const void* data, size_t size) const;
  // Like Write, but grows the stack if necessary. Requires a ptrace-stop.
  bool WriteStack(uint64_t address, std::string bytes) const;

  // Returns kAsleep only if the tracee is off the run queue, so that only a wakeup can make it run.
  KernelState ReadKernelState();
  std::optional<std::string> ReadProcFile(const std::string& entry) const;
  std::string GetProcPath(const std::string& entry) const;

  // The rest is built on the primitives.

  Usage ReadUsage();
  bool HasSignalHandler(int signal) const;
  bool IsSignalPending(int signal) const;  // for this thread or its process
  // Returns its tid in each PID namespace, from the supervisor's inwards.
  std::vector<pid_t> GetNamespaceIds() const;
  uint64_t GetFileOffset(int fd) const;
  // Returns an id that duplicates of `fd` share, or nullopt if `fd` is not an eventfd.
  std::optional<int> GetEventfdId(int fd) const;
  std::vector<MemoryMapping> ReadMappings() const;  // sorted by address
  std::optional<MemoryMapping> FindMapping(uint64_t address) const;
  // Unset if the address is not in a shared mapping.
  std::optional<FileLocation> FindInSharedMemory(uint64_t address) const;
  std::optional<std::string> ReadPath(uint64_t address) const;

  template <typename Value>
  std::optional<Value> Read(uint64_t address) const {
    Value value;
    return Read(address, &value, sizeof value) ? std::optional(value) : std::nullopt;
  }
  template <typename Value>
  bool Write(uint64_t address, const Value& value) const {
    return Write(address, &value, sizeof value);
  }

  std::string GetFdPath(int fd) const { return GetProcPath("fd/" + std::to_string(fd)); }

 private:
  static constexpr size_t kStatBufferSize = 512;

  // Returns /proc/TID/stat from the state field onwards, or "X" if the thread is gone.
  std::string_view ReadStatFields(std::span<char> buffer);
  // Reads /proc/TID/task/TID/`entry` into `buffer` through `file`, which stays open for reuse.
  std::string_view ReadCachedProcFile(os::Fd& file, const char* entry,
                                      std::span<char> buffer) const;
  // Returns the signal set on the line of /proc/TID/status that starts with `label`.
  uint64_t ReadSignalSet(const std::string& label) const;
  // Returns the rest of the line that starts with `label` in /proc/TID/`entry`.
  std::string ReadProcField(const std::string& entry, const std::string& label) const;

  pid_t tid_;
  os::Fd stat_;
  os::Fd syscall_;
};

}  // namespace quotarig::supervisor
