#include "interposer/hooks/startup.h"

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <string_view>

#include "interposer/restart/restart.h"

namespace quotarig::hooks {
namespace {

constexpr std::string_view kPreloadFileName = "libquotarig-preload.so";
// Up to this much comes out of glibc's reserve for dlopen, about 1,700 bytes, without a restart.
constexpr uint64_t kStaticTlsWithoutRestart = 256;

constinit const char* first_needed_name = nullptr;
constinit const char* first_library_path = nullptr;
constinit uint64_t static_tls_bytes = 0;

// The dynamic linker and the vDSO, which are mapped before any library is searched for.
bool IsMappedByKernel(std::string_view soname) {
  return soname.starts_with("ld-linux") || soname.starts_with("linux-vdso");
}

}  // namespace

void RecordStartupObject(const link_map& object, const SymbolTable& symbols) {
  if (object.l_prev == nullptr) {
    first_needed_name = symbols.first_needed_name();
    return;
  }
  if (IsMappedByKernel(symbols.soname())) return;
  if (first_library_path == nullptr) first_library_path = object.l_name;
  if (symbols.soname() == "libc.so.6") return;  // glibc reserves its TLS for each namespace

  static_tls_bytes += symbols.ComputeStaticTlsSize();
  if (static_tls_bytes <= kStaticTlsWithoutRestart || restart::IsSecureExecution(environ)) return;
  const uint64_t reserved_bytes = restart::GetRestartTlsBytes(environ).value_or(0);
  // If this fails, the library may still fit. Otherwise the dynamic linker reports the error.
  if (static_tls_bytes > reserved_bytes + kStaticTlsWithoutRestart) {
    restart::RestartProcess(environ, "", static_tls_bytes);
  }
}

const char* ReplacePreloadName(const char* name) {
  std::string_view file_name = name;
  file_name.remove_prefix(file_name.rfind('/') + 1);
  if (file_name != kPreloadFileName) return name;
  if (first_library_path != nullptr) return first_library_path;
  return first_needed_name == nullptr || IsMappedByKernel(first_needed_name) ? name
                                                                             : first_needed_name;
}

void FinishStartup() {
  // A login shell passes LD_AUDIT on, so that its descendants need no restart. One would confuse
  // gdb, which counts the calls to exec until its program runs.
  const bool is_login_shell = program_invocation_name[0] == '-';
  if (!restart::IsSecureExecution(environ)) restart::RestoreProcess(environ, is_login_shell);
}

}  // namespace quotarig::hooks
