#include "interposer/restart/restart.h"

#include <elf.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <initializer_list>

#include "interposer/support/buffer.h"
#include "interposer/support/text.h"

namespace quotarig::restart {
namespace {

using support::Buffer;
using support::ConsumeItem;
using support::ConsumePrefix;
using support::FixedString;

constexpr std::string_view kTunablesVariable = "GLIBC_TUNABLES";
constexpr std::string_view kStaticTlsTunable = "glibc.rtld.optional_static_tls=";
constexpr uint64_t kDefaultStaticTlsBytes = 512;  // glibc's default for that tunable

// A restart appends four variables: the dynamic linker's two, and these.
constexpr std::string_view kStateVariable = "QUOTARIG_RESTART";  // PID:TLS_BYTES:AT_EXECFN
constexpr std::string_view kNameVariable = "QUOTARIG_RESTART_NAME";
// The program's own LD_AUDIT and GLIBC_TUNABLES keep their indices, under this prefix.
constexpr std::string_view kSavedPrefix = "QUOTARIG_SAVED_";
constexpr std::string_view kSavedAuditVariable = "QUOTARIG_SAVED_LD_AUDIT";

struct RestartState {
  uint64_t static_tls_bytes;
  std::string_view executable_path;  // followed by a null, as is the next
  std::string_view process_name;
};

bool HasName(std::string_view entry, std::string_view name) {
  return ConsumeItem(entry, '=') == name;
}

bool IsLinkerVariable(std::string_view entry) {
  return HasName(entry, kAuditVariable) || HasName(entry, kTunablesVariable);
}

bool IsStateVariable(std::string_view entry) {
  return HasName(entry, kStateVariable) || HasName(entry, kNameVariable);
}

// Whether `saved_entry` is part of a variable that the dynamic linker has read. Restoring any other
// would let a caller pass LD_PRELOAD, for example, through sudo's filter.
bool IsInEffect(std::string_view saved_entry, std::string_view audit_list,
                std::string_view tunables) {
  const std::string_view name = ConsumeItem(saved_entry, '=');
  if (name == kTunablesVariable) return tunables.starts_with(saved_entry);
  if (name != kAuditVariable || !audit_list.ends_with(saved_entry)) return false;
  audit_list.remove_suffix(saved_entry.size());
  return saved_entry.empty() || audit_list.empty() || audit_list.ends_with(':');
}

// Null if the auxiliary vector has no entry of `type`.
uint64_t* FindAuxiliaryValue(char** environment, uint64_t type) {
  while (*environment != nullptr) ++environment;
  // In secure execution the dynamic linker removes variables, which leaves more than one null.
  while (*environment == nullptr) ++environment;
  for (auto* entry = reinterpret_cast<Elf64_auxv_t*>(environment); entry->a_type != AT_NULL;
       ++entry) {
    if (entry->a_type == type) return &entry->a_un.a_val;
  }
  return nullptr;
}

// Variables that were copied from another process's /proc/PID/environ have a different PID.
std::optional<RestartState> GetRestartState(char** environment) {
  std::string_view fields = GetVariable(environment, kStateVariable);
  const std::optional<uint64_t> pid = support::ParseNumber(ConsumeItem(fields, ':'));
  if (!pid || *pid != static_cast<uint64_t>(syscall(SYS_getpid))) return std::nullopt;
  const uint64_t static_tls_bytes = support::ParseNumber(ConsumeItem(fields, ':')).value_or(0);
  return RestartState{static_tls_bytes, fields, GetVariable(environment, kNameVariable)};
}

// As in glibc, the last value in `tunables` counts, and it may be hexadecimal or octal.
uint64_t ParseStaticTlsBytes(std::string_view tunables) {
  uint64_t bytes = kDefaultStaticTlsBytes;
  while (!tunables.empty()) {
    std::string_view item = ConsumeItem(tunables, ':');
    if (!ConsumePrefix(item, kStaticTlsTunable)) continue;
    const int base = ConsumePrefix(item, "0x") ? 16 : item.starts_with('0') ? 8 : 10;
    bytes = support::ConsumeNumber(item, base).value_or(bytes);
  }
  return bytes;
}

// Appends the concatenation of `parts`, and a null.
bool AppendEntry(Buffer& entries, std::initializer_list<std::string_view> parts) {
  return std::ranges::all_of(parts, [&](std::string_view part) { return entries.Append(part); }) &&
         entries.AppendNull();
}

// After an earlier restart, the program's own linker variables are already saved.
bool AppendProgramVariables(Buffer& entries, char** environment) {
  const bool was_restarted = GetRestartState(environment).has_value();
  for (; *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    if (IsStateVariable(entry) ||
        (was_restarted ? IsLinkerVariable(entry) : entry.starts_with(kSavedPrefix))) {
      continue;
    }
    if (!AppendEntry(entries, {IsLinkerVariable(entry) ? kSavedPrefix : "", entry})) return false;
  }
  return true;
}

bool AppendLinkerVariables(Buffer& entries, char** environment, std::string_view audit_library,
                           uint64_t static_tls_bytes) {
  const std::string_view audit_list = GetVariable(environment, kAuditVariable);
  const std::string_view tunables = GetVariable(environment, kTunablesVariable);
  const uint64_t added_bytes = static_tls_bytes - GetRestartTlsBytes(environment).value_or(0);
  const FixedString tunable(kStaticTlsTunable, ParseStaticTlsBytes(tunables) + added_bytes);
  return AppendEntry(entries,
                     {kAuditVariable, "=", audit_library,
                      audit_library.empty() || audit_list.empty() ? "" : ":", audit_list}) &&
         AppendEntry(entries,
                     {kTunablesVariable, "=", tunables,
                      tunables.empty() || tunables.ends_with(':') ? "" : ":", tunable.c_str()});
}

bool AppendRestartState(Buffer& entries, char** environment, uint64_t static_tls_bytes) {
  char process_name[16] = {};
  syscall(SYS_prctl, PR_GET_NAME, process_name);
  const uint64_t* path = FindAuxiliaryValue(environment, AT_EXECFN);
  const RestartState state =
      GetRestartState(environment)
          .value_or(RestartState{0, path != nullptr ? reinterpret_cast<const char*>(*path) : "",
                                 process_name});
  return AppendEntry(entries,
                     {kStateVariable, FixedString("=", syscall(SYS_getpid)).c_str(),
                      FixedString(":", static_tls_bytes, ":").c_str(), state.executable_path}) &&
         AppendEntry(entries, {kNameVariable, "=", state.process_name});
}

// Fills `array` with a pointer to each null-terminated string in `strings`, and a null pointer.
bool BuildPointerArray(std::string_view strings, Buffer& array) {
  const auto append = [&](const char* pointer) {
    return array.Append({reinterpret_cast<const char*>(&pointer), sizeof(pointer)});
  };
  while (!strings.empty()) {
    if (!append(ConsumeItem(strings, '\0').data())) return false;
  }
  return append(nullptr);
}

}  // namespace

std::string_view GetVariable(char** environment, std::string_view name) {
  for (; *environment != nullptr; ++environment) {
    std::string_view entry = *environment;
    if (ConsumeItem(entry, '=') == name) return entry;
  }
  return "";
}

bool IsSecureExecution(char** environment) {
  const uint64_t* value = FindAuxiliaryValue(environment, AT_SECURE);
  return value == nullptr || *value != 0;
}

std::optional<uint64_t> GetRestartTlsBytes(char** environment) {
  const std::optional<RestartState> state = GetRestartState(environment);
  return state ? std::optional(state->static_tls_bytes) : std::nullopt;
}

// /proc/self/exe and /proc/self/cmdline also match for a script's interpreter, and for a program
// that was started through ld.so, which removes its own options from argv.
void RestartProcess(char** environment, std::string_view audit_library, uint64_t static_tls_bytes) {
  Buffer arguments;
  Buffer entries;
  Buffer argument_array;
  Buffer entry_array;
  if (arguments.ReadFile("/proc/self/cmdline") && AppendProgramVariables(entries, environment) &&
      AppendLinkerVariables(entries, environment, audit_library, static_tls_bytes) &&
      AppendRestartState(entries, environment, static_tls_bytes) &&
      BuildPointerArray(arguments.text(), argument_array) &&
      BuildPointerArray(entries.text(), entry_array)) {
    syscall(SYS_execve, "/proc/self/exe", argument_array.text().data(), entry_array.text().data());
  }
}

void RestoreProcess(char** environment, bool keeps_audit_list) {
  const std::optional<RestartState> state = GetRestartState(environment);
  if (!state) return;
  syscall(SYS_prctl, PR_SET_NAME, state->process_name.data());
  if (uint64_t* path = FindAuxiliaryValue(environment, AT_EXECFN)) {
    *path = reinterpret_cast<uint64_t>(state->executable_path.data());
  }
  const std::string_view audit_list = GetVariable(environment, kAuditVariable);
  const std::string_view tunables = GetVariable(environment, kTunablesVariable);
  char** output = environment;
  char** input = environment;
  for (; *input != nullptr; ++input) {
    // There are two versions of each linker variable: the saved one and the appended one.
    if (IsStateVariable(*input) || HasName(*input, kTunablesVariable) ||
        HasName(*input, keeps_audit_list ? kSavedAuditVariable : kAuditVariable)) {
      continue;
    }
    const bool is_saved = std::string_view(*input).starts_with(kSavedPrefix) &&
                          IsInEffect(*input + kSavedPrefix.size(), audit_list, tunables);
    *output++ = *input + (is_saved ? kSavedPrefix.size() : 0);
  }
  *output++ = nullptr;
  // Some runtimes look for the auxiliary vector after that null, so the gap becomes part of it.
  const bool fits_entries = (input + 1 - output) % 2 == 0;
  std::fill(output, input + 1, fits_entries ? reinterpret_cast<char*>(AT_IGNORE) : nullptr);
}

}  // namespace quotarig::restart
