#include "harness/backend/container/namespaces.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <memory>
#include <system_error>

#include "harness/backend/container/scoped_umask.h"
#include "harness/support/os/file.h"

namespace quotarig::container {
namespace {

void MapIds(Credentials credentials) {
  const auto write = [](const char* path, const std::string& text) {
    const os::Fd file(open(path, O_WRONLY | O_CLOEXEC));
    if (!file || !os::WriteAll(file.get(), text)) os::ThrowErrno(std::string("write ") + path);
  };
  const auto format_identity_map = [](unsigned id) {
    return std::to_string(id) + " " + std::to_string(id) + " 1";
  };
  write("/proc/self/setgroups", "deny");
  write("/proc/self/uid_map", format_identity_map(credentials.user));
  write("/proc/self/gid_map", format_identity_map(credentials.group));
}

void BindMount(const os::Fd& source, const std::string& target) {
  struct stat status {};
  fstat(source.get(), &status);
  if (S_ISDIR(status.st_mode)) {
    mkdir(target.c_str(), 0755);
  } else {
    mknod(target.c_str(), S_IFREG | 0644, 0);
  }
  const std::string path = "/proc/self/fd/" + std::to_string(source.get());
  os::CheckSyscall(mount(path.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr),
                   "mount " + target);
}

// The container's /dev is a private directory with the host's standard devices bind-mounted into
// it.
std::vector<Mount> ListMounts(const MountTable& mount_table) {
  std::vector<Mount> mounts;
  if (mount_table.keeps_devices()) {
    for (const Mount& mount : mount_table.mounts()) {
      if (mount_table.IsMounted(mount.container_path)) mounts.push_back(mount);
    }
    return mounts;
  }
  mounts.push_back({"/dev", mount_table.private_root() + "/dev"});
  for (const char* device :
       {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}) {
    mounts.push_back({device, device});
  }
  for (const Mount& mount : mount_table.mounts()) {
    const bool is_in_private_dev =
        mount.container_path.starts_with("/dev/") &&
        mount.host_path == mount_table.private_root() + mount.container_path;
    if (!is_in_private_dev) mounts.push_back(mount);
  }
  return mounts;
}

// A mount needs an existing mount point, and none may be created in the host's /etc. So the
// container gets a directory of its own, into which each of the host's entries is mounted.
void MountEtc(const MountTable& mount_table, std::span<const EtcFile> files) {
  namespace fs = std::filesystem;
  const std::string directory = mount_table.private_root() + "/etc";
  fs::create_directory(directory);
  for (const EtcFile& file : files) {
    fs::copy_file(mount_table.ToHostPath(file.source).value(),
                  mount_table.private_root() + file.path);
  }
  for (const fs::directory_entry& entry : fs::directory_iterator("/etc")) {
    const std::string target = mount_table.private_root() + entry.path().native();
    if (std::ranges::count(files, entry.path().native(), &EtcFile::path) > 0) continue;
    if (entry.is_symlink()) {
      fs::copy_symlink(entry.path(), target);
    } else if (const os::Fd source{open(entry.path().c_str(), O_PATH | O_CLOEXEC)}) {
      BindMount(source, target);
    }
  }
  BindMount(os::Fd(open(directory.c_str(), O_PATH | O_CLOEXEC)), "/etc");
}

void CreateDevLinks() {
  for (const auto& [link, target] : {std::pair{"/dev/fd", "/proc/self/fd"},
                                     {"/dev/stdin", "/proc/self/fd/0"},
                                     {"/dev/stdout", "/proc/self/fd/1"},
                                     {"/dev/stderr", "/proc/self/fd/2"},
                                     {"/dev/ptmx", "pts/ptmx"}}) {
    os::CheckSyscall(symlink(target, link), std::string("create ") + link);
  }
  // Few programs open a pseudo-terminal, so a failure is ignored.
  mkdir("/dev/pts", 0755);
  mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "newinstance,ptmxmode=0666");
}

int GetCloneFlags(Containment containment) {
  return CLONE_NEWPID | CLONE_NEWNS |
         (containment == Containment::kUserNamespaces ? CLONE_NEWUSER : 0);
}

void MakeMountsPrivate() {
  os::CheckSyscall(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr),
                   "make mounts private");
}

void MountProc() {
  os::CheckSyscall(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr),
                   "mount /proc");
}

struct ProbeContext {
  Containment containment;
  Credentials credentials;
  std::string& error_message;
};

// Makes one syscall of each kind that SetUpMounts makes.
int RunProbeChild(void* argument) {
  const ProbeContext& probe = *static_cast<const ProbeContext*>(argument);
  try {
    if (probe.containment == Containment::kUserNamespaces) MapIds(probe.credentials);
    MakeMountsPrivate();
    BindMount(os::Fd(open("/dev", O_PATH | O_CLOEXEC)), "/dev");
    MountProc();
    return 0;
  } catch (const std::system_error& error) {
    probe.error_message = error.what();
    return 1;
  }
}

// Uses CLONE_VM | CLONE_VFORK, since a fork would cost a tenth of a short run.
bool IsContainmentSupported(Containment containment, std::string& error_message) {
  ProbeContext probe{containment, {geteuid(), getegid()}, error_message};
  constexpr size_t kStackSize = 256 << 10;
  const std::unique_ptr<char[]> stack(new char[kStackSize]);
  const pid_t child = clone(RunProbeChild, stack.get() + kStackSize,
                            GetCloneFlags(containment) | CLONE_VM | CLONE_VFORK | SIGCHLD, &probe);
  if (child < 0) {
    error_message = std::string("cannot create namespaces: ") + std::strerror(errno);
    return false;
  }
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return status == 0;
}

}  // namespace

std::optional<Containment> ProbeNamespaces(std::string& error_message) {
  if (geteuid() == 0 && IsContainmentSupported(Containment::kNamespaces, error_message))
    return Containment::kNamespaces;
  if (IsContainmentSupported(Containment::kUserNamespaces, error_message))
    return Containment::kUserNamespaces;
  return std::nullopt;
}

pid_t ForkContained(Containment containment) {
  if (!UsesNamespaces(containment)) return fork();
  return static_cast<pid_t>(
      syscall(SYS_clone, GetCloneFlags(containment) | SIGCHLD, nullptr, nullptr, nullptr, 0));
}

void SetUpMounts(const MountTable& mount_table, Credentials credentials,
                 std::span<const EtcFile> etc_files) {
  const ScopedUmask umask;
  const Containment containment = mount_table.containment();
  if (containment == Containment::kUserNamespaces) MapIds(credentials);
  if (!UsesNamespaces(containment)) {
    // Absolute paths to kept entries are not redirected; the links serve relative paths and
    // directory listings.
    for (const Mount& kept : mount_table.mounts()) {
      for (const Mount& directory : mount_table.mounts()) {
        const std::optional<std::string_view> rest =
            StripDirectoryPrefix(directory.container_path, kept.container_path);
        if (kept.host_path != kept.container_path || !rest || rest->empty()) continue;
        const std::string link = directory.host_path + std::string(*rest);
        os::CheckSyscall(symlink(kept.host_path.c_str(), link.c_str()), "create " + link);
      }
    }
    return;
  }

  MakeMountsPrivate();
  if (!etc_files.empty()) MountEtc(mount_table, etc_files);
  // All are opened before any is mounted, since each mount may hide the sources of others.
  const std::vector<Mount> mounts = ListMounts(mount_table);
  std::vector<os::Fd> sources;
  sources.reserve(mounts.size());
  for (const Mount& mount_entry : mounts)
    sources.emplace_back(open(mount_entry.host_path.c_str(), O_PATH | O_CLOEXEC));
  for (size_t i = 0; i < mounts.size(); ++i) {
    if (sources[i]) BindMount(sources[i], mounts[i].container_path);
  }
  if (!mount_table.keeps_devices()) CreateDevLinks();
  MountProc();
}

void ApplyBindMounts(std::span<const Mount> bind_mounts) {
  std::vector<os::Fd> sources;
  sources.reserve(bind_mounts.size());
  for (const Mount& mount_entry : bind_mounts)
    sources.emplace_back(open(mount_entry.host_path.c_str(), O_PATH | O_CLOEXEC));
  for (size_t i = 0; i < bind_mounts.size(); ++i) {
    const char* target = bind_mounts[i].container_path.c_str();
    if (!sources[i] || access(target, F_OK) != 0) continue;
    try {
      BindMount(sources[i], bind_mounts[i].container_path);
    } catch (const std::system_error& error) {
      // Nested in `quotarig exec`, a redirected path can pass access() and still not be a mount
      // point.
      if (error.code() != std::errc::no_such_file_or_directory) throw;
      continue;
    }
    // Failure is ignored: only root needs the read-only flag, and only other users can be denied
    // the remount.
    if (bind_mounts[i].host_path != bind_mounts[i].container_path) {
      mount(nullptr, target, nullptr, MS_BIND | MS_REMOUNT | MS_RDONLY, nullptr);
    }
  }
}

}  // namespace quotarig::container
