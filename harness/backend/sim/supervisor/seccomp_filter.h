// The seccomp filter that turns a tracee's syscalls into ptrace-stops.
#pragma once

#include <cstdint>
#include <string>

namespace quotarig::supervisor {

// fstat, pread and pwrite on these descriptors are not intercepted. They are the highest under the
// default RLIMIT_NOFILE, where a library keeps a private file that it may access thousands of times
// a second.
inline constexpr int kFirstUntracedFd = 1008;
inline constexpr int kUntracedFdCount = 16;

// Intercepts every syscall that may block, wake a thread, read a clock, take a path or share
// memory.
class SeccompFilter {
 public:
  // Compiles the filter on first use; call it once before forking. Throws std::system_error.
  static const SeccompFilter& GetInstance();

  // Applies to the calling process and its descendants. REQUIRES: the process is a tracee.
  void Install() const;

 private:
  SeccompFilter();

  std::string program_;
};

std::string GetSyscallName(int64_t number);

}  // namespace quotarig::supervisor
