// Resolves a syscall's file operands to paths that are valid in the supervisor.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "harness/backend/sim/supervisor/thread.h"

namespace quotarig::supervisor {

// Returns the stat of the thread's descriptor `fd`, cached for the current syscall.
std::optional<struct stat> StatDescriptor(Thread& thread, int fd);

enum class FinalLink { kFollow, kKeep };

// Returns the supervisor's path for path argument `operand` (0 or 1) of the thread's syscall, after
// redirection. A null or empty path resolves to the directory descriptor. REQUIRES: the syscall has
// that operand, and no other thread has run since syscall entry.
std::string ResolvePathOperand(const Thread& thread, int operand, FinalLink final_link);

// Returns the flags of open, openat, openat2 or creat; nullopt for other syscalls.
std::optional<int> GetOpenFlags(const Thread& thread);

// True if the blocked syscall waits for a file system and not for another thread.
// REQUIRES: no other thread has run since syscall entry.
bool WaitsForStorage(Thread& thread);

}  // namespace quotarig::supervisor
