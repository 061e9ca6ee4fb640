// The entry points that the dynamic linker calls in an LD_AUDIT library: see rtld-audit(7).
//
// This library lives in a namespace of its own, with its own libc. Thread-local destructors,
// pthread keys, pthread_atfork, <cctype> and buffered output do not work there; use none of them.
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "interposer/hooks/hooks.h"
#include "interposer/hooks/hsa_instances.h"
#include "interposer/hooks/startup.h"
#include "interposer/hooks/state.h"
#include "interposer/settings/container.h"
#include "interposer/support/message.h"

namespace quotarig::hooks {
namespace {

using support::PrintError;

// The dynamic linker holds its lock during every callback, and identifies a library by the address
// of its cookie.
using Cookie = const uintptr_t*;
constinit Cookie program_cookie = nullptr;
constinit Cookie hooked_libc = nullptr;
constinit Cookie hooked_hip[kMaxHipInstances] = {};
constinit Cookie hooked_smi[kMaxSmiInstances] = {};
constinit const link_map* program_libc = nullptr;
constinit bool has_started = false;  // the program and its libraries are loaded and relocated

constexpr int kCannotExecuteStatus = 126;  // the status that shells use

[[noreturn]] void ExitWithError(std::string_view message, std::string_view path = "") {
  PrintError({message, path, "; exiting because limits cannot be enforced"});
  _exit(kCannotExecuteStatus);
}

// Python wheels carry copies under names such as libhsa-runtime64-1a2b3c.so.
bool HasLibraryName(const SymbolTable& library, std::string_view path, std::string_view name) {
  path.remove_prefix(path.rfind('/') + 1);
  return library.soname().starts_with(name) || path.starts_with(name);
}

bool TryAssignCookie(Cookie& cookie_slot, Cookie cookie) {
  if (cookie_slot == nullptr) cookie_slot = cookie;
  return cookie_slot == cookie;
}

bool HookHsa(const link_map& object, const SymbolTable& library, Cookie cookie) {
  if (HasAgentHooks(library)) {
    PrintError({"LD_AUDIT lists the interposer more than once; remove all entries but one"});
    _exit(kCannotExecuteStatus);
  }
  return AddHsaInstance(object, library, cookie);
}

bool HookHipInstance(const SymbolTable& library, std::string_view path, Cookie cookie) {
  for (size_t instance_index = 0; instance_index < kMaxHipInstances; ++instance_index) {
    if (!TryAssignCookie(hooked_hip[instance_index], cookie)) continue;
    hip_libraries.address_ranges[instance_index] = library.GetAddressRange();
    return HookHip(library, instance_index);
  }
  if (container_settings.has_memory_limit()) {
    PrintError({path, ": too many instances of HIP are loaded; its managed memory is not charged"});
  }
  return true;
}

// Before glibc 2.34, libpthread is a library of its own, and also defines open and read.
bool HookLibc(const link_map& object, const SymbolTable& library, Cookie cookie) {
  if (library.soname() == "libc.so.6") {
    if (!TryAssignCookie(hooked_libc, cookie)) return true;
    program_libc = &object;
    ResolveLibcFunctions(library);
  }
  if (container_settings.time_limit()) ResolveThreadFunctions(library);
  return !container_settings.has_memory_limit() || has_started || HookFiles(library);
}

bool HookSmi(const SymbolTable& library, std::string_view path, Cookie cookie) {
  for (size_t instance_index = 0; instance_index < kMaxSmiInstances; ++instance_index) {
    if (TryAssignCookie(hooked_smi[instance_index], cookie)) {
      return HookRocmSmi(library, instance_index) && HookAmdSmi(library, instance_index);
    }
  }
  PrintError({path, ": too many instances of SMI are loaded; it reports the whole GPU"});
  return true;
}

bool HookLibrary(const link_map& object, const SymbolTable& library, Cookie cookie) {
  const std::string_view path = object.l_name;
  if (library.soname() == "libc.so.6" || library.soname() == "libpthread.so.0") {
    return HookLibc(object, library, cookie);
  }
  if (HasLibraryName(library, path, "libhsa-runtime64")) return HookHsa(object, library, cookie);
  if (HasLibraryName(library, path, "libamdhip64")) return HookHipInstance(library, path, cookie);
  if (HasLibraryName(library, path, "librocm_smi64") ||
      HasLibraryName(library, path, "libamd_smi")) {
    return !container_settings.has_memory_limit() || HookSmi(library, path, cookie);
  }
  return true;
}

// HAMi's library for NVIDIA is preloaded, so this is a likely mistake. The program, whose name is
// empty, is the first object in the base namespace and in no other.
[[gnu::constructor]] void WarnIfPreloaded() {
  const char* audit = std::getenv("LD_AUDIT");
  if (audit != nullptr && *audit != '\0') return;
  const auto is_program = [](dl_phdr_info* first, size_t /*size*/, void* /*data*/) {
    return *first->dlpi_name == '\0' ? 1 : -1;
  };
  if (dl_iterate_phdr(is_program, nullptr) > 0) {
    PrintError({"no limit is enforced when the interposer is preloaded; list it in LD_AUDIT"});
  }
}

void InitializeInterposer() {
  const std::optional<settings::Settings> found = settings::FindContainerSettings(environ);
  if (!found) ExitWithError("out of memory while copying the container's settings");
  container_settings = *found;
  if (!container_settings.empty() && !quota.Initialize(container_settings)) {
    ExitWithError("cannot map memory with MADV_WIPEONFORK, which needs Linux 4.14");
  }
}

}  // namespace
}  // namespace quotarig::hooks

using namespace quotarig::hooks;

#pragma GCC visibility push(default)

// Runs before any code of the program, so the environment is still the one it was started with.
unsigned la_version(unsigned version) {
  InitializeInterposer();
  return std::min<unsigned>(version, LAV_CURRENT);
}

// Asks for no binding callbacks, so calls that are not hooked cost nothing.
unsigned la_objopen(link_map* map, Lmid_t lmid, uintptr_t* cookie) {
  const SymbolTable library(*map);
  if (!has_started && lmid == LM_ID_BASE) {
    if (map->l_prev == nullptr) program_cookie = cookie;
    RecordStartupObject(*map, library);
  }
  if (container_settings.empty()) return 0;
  if (!HookLibrary(*map, library, cookie) || !library.RestoreProtection())
    ExitWithError("cannot hook ", map->l_name);
  return 0;
}

char* la_objsearch(const char* name, uintptr_t* /*cookie*/, unsigned flag) {
  return const_cast<char*>(!has_started && flag == LA_SER_ORIG ? ReplacePreloadName(name) : name);
}

void la_activity(uintptr_t* cookie, unsigned flag) {
  if (has_started || flag != LA_ACT_CONSISTENT || cookie != program_cookie) return;
  has_started = true;
  FinishStartup();
  if (program_libc != nullptr && container_settings.has_memory_limit()) {
    HookStdioStreams(SymbolTable(*program_libc));
  }
}

unsigned la_objclose(uintptr_t* cookie) {
  RemoveHsaInstance(cookie);
  std::ranges::replace(hooked_hip, cookie, nullptr);
  std::ranges::replace(hooked_smi, cookie, nullptr);
  return 0;
}

#pragma GCC visibility pop
