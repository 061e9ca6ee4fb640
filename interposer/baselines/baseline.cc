#include "interposer/baselines/baseline.h"

#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "interposer/support/message.h"
#include "interposer/support/text.h"

namespace quotarig::baselines {
namespace {

constinit bool is_limited = false;

void StartIfLimited() {
  const char* text = std::getenv("HIP_DEVICE_CORE_LIMIT");
  if (text == nullptr || *text == '\0') return;
  const std::optional<uint64_t> percent = support::ParseNumber(text);
  if (!percent) support::PrintError({"HIP_DEVICE_CORE_LIMIT is not a percentage: ", text});
  is_limited = percent && *percent > 0 && *percent < 100;
  if (is_limited) kBaseline.start(static_cast<int>(*percent));
}

void HookIfTargetLibrary(const link_map& map) {
  constexpr int kCannotExecuteStatus = 126;  // the status that shells use
  if (!is_limited) return;
  const hooks::SymbolTable library(map);
  if (!library.soname().starts_with(kBaseline.soname)) return;
  if (kBaseline.hook(library) && library.RestoreProtection()) return;
  support::PrintError({"cannot hook ", map.l_name, "; exiting because limits cannot be enforced"});
  _exit(kCannotExecuteStatus);
}

}  // namespace

void SleepFor(Duration duration) {
  const timespec span = {duration / std::chrono::seconds(1),
                         (duration % std::chrono::seconds(1)).count()};
  nanosleep(&span, nullptr);
}

}  // namespace quotarig::baselines

#pragma GCC visibility push(default)

unsigned la_version(unsigned version) {
  quotarig::baselines::StartIfLimited();
  return std::min<unsigned>(version, LAV_CURRENT);
}

unsigned la_objopen(link_map* map, Lmid_t /*lmid*/, uintptr_t* /*cookie*/) {
  quotarig::baselines::HookIfTargetLibrary(*map);
  return 0;
}

#pragma GCC visibility pop
