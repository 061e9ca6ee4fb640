// The dynamic linker reads LD_AUDIT and GLIBC_TUNABLES only as a process starts. To change them, a
// process executes itself again before any of the program's code has run, and the new image
// restores the environment, the process name and AT_EXECFN.
//
// `environment` is the array on the initial stack, which the auxiliary vector follows.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace quotarig::restart {

inline constexpr std::string_view kAuditVariable = "LD_AUDIT";

// Empty if `name` is not set.
std::string_view GetVariable(char** environment, std::string_view name);

// True for a set-user-ID program, whose dynamic linker ignores both variables (AT_SECURE).
bool IsSecureExecution(char** environment);

// The `static_tls_bytes` with which this process was restarted, or nullopt if it was not.
std::optional<uint64_t> GetRestartTlsBytes(char** environment);

// Executes /proc/self/exe with the same arguments, with `audit_library` (may be empty) prepended to
// LD_AUDIT, and with `static_tls_bytes` more static TLS. Returns only on failure, and then has
// changed nothing.
void RestartProcess(char** environment, std::string_view audit_library, uint64_t static_tls_bytes);

// Undoes the visible effects of RestartProcess, if there are any. With `keeps_audit_list`, LD_AUDIT
// keeps its new value.
void RestoreProcess(char** environment, bool keeps_audit_list = false);

}  // namespace quotarig::restart
