#pragma once

#include <string>

#include "harness/results/run_log/run_log.h"

namespace quotarig::backend {

// A thread of a pod that is blocked, and what can unblock it.
struct BlockedThread {
  run_log::ProcessId process;
  std::string syscall_name;  // "futex", or "a wait for the GPU"
  // Blocked on a lock, futex or child without a timeout, so that only another thread can wake it.
  bool waits_for_thread = false;
  bool waits_within_container = false;  // and that thread must be in the same container
};

}  // namespace quotarig::backend
