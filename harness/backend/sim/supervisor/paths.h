// Redirects the path arguments of syscalls: always for ROCm's libraries and the driver's sysfs
// files, and for the container's private directories when there are no namespaces.
#pragma once

#include <cstdint>

#include "harness/backend/sim/supervisor/thread.h"

namespace quotarig::supervisor {

bool HasPathArgument(int64_t number);

struct PathOperand {
  uint64_t address;
  int directory_fd;  // base of a relative path
};
// Returns the syscall's path argument number `operand` (0 or 1). REQUIRES: it has one.
PathOperand GetPathOperand(const Registers& regs, int operand);

// Rewrites the path arguments in `regs` to redirected paths in stack scratch space, without setting
// the tracee's registers. Returns true if it changed any.
bool RedirectPaths(Thread& thread, Registers& regs);

// True if the syscall returns a path that may need translation to a container path.
bool ReturnsPath(const Thread& thread);
// Translates that path and returns the adjusted result. Call before RestoreStackScratch.
int64_t TranslateReturnedPath(const Thread& thread, int64_t result);

}  // namespace quotarig::supervisor
