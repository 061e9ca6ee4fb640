// The functions that the limiter calls in the program's HSA runtime and libc.
#pragma once

#include <pthread.h>

#include "abi/hsa.h"

namespace quotarig::limiter {

// clang-format off
#define QUOTARIG_LIMITER_CALLS(X) \
  X(hsa_system_get_info) \
  X(hsa_amd_signal_create) \
  X(hsa_amd_signal_value_pointer) \
  X(hsa_signal_store_screlease) \
  X(hsa_queue_add_write_index_relaxed) \
  X(hsa_queue_load_read_index_scacquire) \
  X(hsa_amd_profiling_set_profiler_enabled) \
  X(hsa_amd_profiling_get_dispatch_time)
// clang-format on

struct RuntimeFunctions {
#define QUOTARIG_POINTER(name) hsa::fn::name* name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  QUOTARIG_LIMITER_CALLS(QUOTARIG_POINTER)
#undef QUOTARIG_POINTER
  // The program's pthread_create: a thread that calls HSA must be created by the program's libc.
  int (*start_thread)(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*) = nullptr;
};

inline constinit RuntimeFunctions runtime;  // set as those libraries are loaded

}  // namespace quotarig::limiter
