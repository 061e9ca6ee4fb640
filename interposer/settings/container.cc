#include "interposer/settings/container.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>

#include "interposer/settings/settings_file.h"
#include "interposer/support/buffer.h"
#include "interposer/support/text.h"

namespace quotarig::settings {
namespace {

using support::Buffer;
using support::FixedString;

constexpr int kMaxAncestorCount = 256;  // PID reuse can make the parent chain cyclic

// /proc/1/environ reflects only PID 1's latest exec, which `sh -c 'NAME=value program'` changes. So
// PID 1 keeps a snapshot of the settings in a memfd, at a descriptor that programs rarely use.
constexpr int kSnapshotDescriptor = 999;
constexpr char kSnapshotName[] = "quotarig-settings";

bool IsSettingsSnapshot(const FixedString& link) {
  char link_buffer[64] = {};
  if (readlink(link.c_str(), link_buffer, sizeof(link_buffer) - 1) < 0) return false;
  std::string_view target = link_buffer;
  return support::ConsumePrefix(target, "/memfd:") && target.starts_with(kSnapshotName);
}

// Only PID 1 keeps a snapshot; if that fails, readers fall back to /proc/1/environ. glibc has a
// wrapper for memfd_create only from 2.27 on.
void UpdateSettingsSnapshot(std::string_view entries) {
  const bool is_inherited = IsSettingsSnapshot(FixedString("/proc/self/fd/", kSnapshotDescriptor));
  const Settings settings(entries);
  if (getpid() != 1 ||
      !(settings.has_memory_limit() || settings.has_cu_mask() || settings.time_limit())) {
    if (is_inherited) close(kSnapshotDescriptor);
    return;
  }
  if (!is_inherited && fcntl(kSnapshotDescriptor, F_GETFD) >= 0) return;  // used by the program
  const auto file = static_cast<int>(syscall(SYS_memfd_create, kSnapshotName, 0));
  if (file < 0) return;
  if (write(file, entries.data(), entries.size()) == static_cast<ssize_t>(entries.size())) {
    dup2(file, kSnapshotDescriptor);
  }
  close(file);
}

bool HasAuditVariable(const Settings& environment) { return environment.FindNonEmpty("LD_AUDIT"); }

// With a shared PID namespace, PID 1 may be another container's, which has other limits.
bool SharesMountNamespaceWithInit() {
  char own_namespace[64] = {};
  char init_namespace[64] = {};
  return readlink("/proc/self/ns/mnt", own_namespace, sizeof(own_namespace) - 1) < 0 ||
         readlink("/proc/1/ns/mnt", init_namespace, sizeof(init_namespace) - 1) < 0 ||
         std::strcmp(own_namespace, init_namespace) == 0;
}

// Returns the parent PID from `stat_path`, or 0 if there is none or the file is unreadable. NAME in
// "PID (NAME) STATE PARENT" may contain any character.
uint64_t ReadParentPid(const char* stat_path, Buffer& file) {
  file.ReadFile(stat_path);
  std::string_view fields = file.text();
  const size_t name_end = fields.rfind(") ");
  if (name_end == std::string_view::npos) return 0;
  fields.remove_prefix(name_end + 2);
  support::ConsumeItem(fields, ' ');
  return support::ConsumeNumber(fields).value_or(0);
}

// Both functions read an environment into `file`, and return whether it is the container's.
bool ReadInitEnvironment(Buffer& file) {
  if (!SharesMountNamespaceWithInit()) return false;
  const FixedString snapshot_path("/proc/1/fd/", kSnapshotDescriptor);
  if (IsSettingsSnapshot(snapshot_path) && file.ReadFile(snapshot_path.c_str())) return true;
  if (!file.ReadFile("/proc/1/environ")) return false;
  const Settings environment(file.text());
  return environment.has_memory_limit() || (HasAuditVariable(environment) && !environment.empty());
}

bool ReadOldestAncestorEnvironment(Buffer& file) {
  uint64_t oldest_pid = 0;
  uint64_t pid = ReadParentPid("/proc/self/stat", file);
  for (int depth = 0; pid != 0 && depth < kMaxAncestorCount; ++depth) {
    file.ReadFile(FixedString("/proc/", pid, "/environ").c_str());
    const Settings environment(file.text());
    if (HasAuditVariable(environment) && !environment.empty()) oldest_pid = pid;
    if (!HasAuditVariable(environment) && file.text().find('=') != std::string_view::npos) break;
    pid = ReadParentPid(FixedString("/proc/", pid, "/stat").c_str(), file);
  }
  return oldest_pid != 0 && file.ReadFile(FixedString("/proc/", oldest_pid, "/environ").c_str()) &&
         !Settings(file.text()).empty();
}

}  // namespace

std::optional<Settings> FindContainerSettings(const char* const* process_environment) {
  Buffer file;
  const bool found = (ReadSettingsFile(file) && !Settings(file.text()).empty()) ||
                     ReadInitEnvironment(file) || ReadOldestAncestorEnvironment(file);
  const Settings container_settings(found ? file.text() : "");
  const bool has_memory_limit = container_settings.has_memory_limit();
  const bool has_time_limit = container_settings.time_limit().has_value();

  // Copies only the interposer's variables, so that no other part of another process's environment
  // stays in memory.
  Buffer filtered_entries;
  bool append_succeeded = true;
  const auto append_if_known = [&](std::string_view entry) {
    if (Settings::IsKnownVariable(entry))
      append_succeeded =
          append_succeeded && filtered_entries.Append(entry) && filtered_entries.AppendNull();
  };
  for (std::string_view rest = found ? file.text() : ""; !rest.empty();) {
    append_if_known(support::ConsumeItem(rest, '\0'));
  }
  for (; process_environment != nullptr && *process_environment != nullptr; ++process_environment) {
    const std::string_view entry = *process_environment;
    // The path of the GPU time accounting file is derived from the ledger path.
    const bool is_overridable =
        (Settings::IsMemoryLimit(entry) && !has_memory_limit) ||
        (entry.starts_with(kLedgerPathVariable) && !has_memory_limit && !has_time_limit) ||
        entry.starts_with(kPriorityVariable) || entry.starts_with(kTimeLimitVariable) ||
        (entry.starts_with(kSharedDirVariable) && !has_time_limit);
    if (!found || is_overridable) append_if_known(entry);
  }
  if (!append_succeeded) return std::nullopt;
  UpdateSettingsSnapshot(filtered_entries.text());
  return Settings(filtered_entries.Release());
}

}  // namespace quotarig::settings
