// The library for /etc/ld.so.preload. It restarts a process that lacks the interposer, with the
// settings file's LD_AUDIT. A process that has the interposer does not load it: see startup.h.
#include <cstdint>
#include <string_view>
#include <utility>

#include "interposer/restart/restart.h"
#include "interposer/settings/settings_file.h"
#include "interposer/support/buffer.h"
#include "interposer/support/message.h"
#include "interposer/support/text.h"

// The dynamic linker's pointer to argc. Its value is null until the program is relocated, if the
// program has a copy relocation for it.
[[gnu::weak, gnu::visibility("default")]] extern char** initial_stack asm("__libc_stack_end");

namespace quotarig::preload {
namespace {

constinit bool has_run = false;

std::string_view FindAuditLibrary(std::string_view entries) {
  while (!entries.empty()) {
    std::string_view entry = support::ConsumeItem(entries, '\0');
    if (support::ConsumeItem(entry, '=') == restart::kAuditVariable) return support::Trim(entry);
  }
  return "";
}

void LoadInterposer(char** environment) {
  if (std::exchange(has_run, true) || restart::IsSecureExecution(environment)) return;
  // The dynamic linker has already reported why it could not load the interposer.
  if (restart::GetRestartTlsBytes(environment)) {
    restart::RestoreProcess(environment);
    return;
  }
  support::Buffer entries;
  settings::ReadSettingsFile(entries);
  const std::string_view library = FindAuditLibrary(entries.text());
  if (library.empty()) return;
  for (std::string_view list = restart::GetVariable(environment, restart::kAuditVariable);
       !list.empty();) {
    if (support::ConsumeItem(list, ':') == library) return;
  }
  restart::RestartProcess(environment, library, 0);
  support::PrintError(
      {"cannot execute /proc/self/exe with LD_AUDIT=", library, "; this process is not limited"});
}

void DoNothing() {}

}  // namespace

// An IFUNC resolver runs during relocation, so no library's constructor runs twice. DF_1_INITFIRST
// alone does not ensure that: only one library can have it, and libpthread did before glibc 2.34.
extern "C" [[gnu::used]] auto ResolveRelocationHook() -> void (*)() {
  if (&initial_stack != nullptr && initial_stack != nullptr) {
    const auto argument_count = reinterpret_cast<uintptr_t>(initial_stack[0]);
    LoadInterposer(initial_stack + 1 + argument_count + 1);
  }
  return DoNothing;
}

[[gnu::ifunc("ResolveRelocationHook")]] void RunRelocationHook();

[[gnu::constructor]] void InitializeLibrary(int /*argc*/, char** /*argv*/, char** environment) {
  RunRelocationHook();  // the reference that makes the dynamic linker call the resolver
  LoadInterposer(environment);
}

}  // namespace quotarig::preload
