// Common code of the two baseline limiters. Each is an LD_AUDIT library, so the restrictions at the
// top of hooks/audit.cc apply.
#pragma once

#include <string_view>

#include "base/time.h"
#include "interposer/hooks/symbol_table.h"

namespace quotarig::baselines {

// Each limiter defines `kBaseline`. Its functions are not called in a process without a time limit.
struct BaselineLimiter {
  void (*start)(int limit);  // 1 to 99 percent; called before any code of the program runs
  std::string_view soname;   // a prefix of the soname of the library to hook
  bool (*hook)(const hooks::SymbolTable& library);  // the process exits on false
};
extern const BaselineLimiter kBaseline;

// Returns early if a signal interrupts the sleep.
void SleepFor(Duration duration);

}  // namespace quotarig::baselines
