#pragma once

#include <sys/stat.h>

#include <map>
#include <optional>
#include <utility>

#include "harness/backend/sim/supervisor/thread.h"

namespace quotarig::supervisor {

// Virtualizes the file timestamps that tracees read. The files on disk keep their real ones.
//
// A change by a tracee gets the virtual time. Any other timestamp from during the run, as on a pipe
// or the container's directories, reads as just before the virtual start. Timestamps from before
// the run but after the virtual start are moved before it, preserving their order. Reads do not
// update the access time.
class FileTimes {
 public:
  explicit FileTimes(const sim::Engine& engine);

  // Returns true if OnSyscallExit must be called with the result.
  bool OnSyscallEntry(Thread& thread);
  // Returns the syscall's cost in virtual time.
  Duration OnSyscallExit(Thread& thread, int64_t result);

 private:
  struct Times {
    timespec access;
    timespec modification;
    timespec change;
    std::optional<timespec> birth;
    bool is_unlinked = false;  // so its inode number may now be that of another file
  };

  void ApplyChange(const Thread& thread);
  void ApplyOpen(Thread& thread, int flags, int fd);
  void ApplyExplicitTimes(const Thread& thread, const struct stat& file);
  void RecordMappedWrite(const Thread& thread);
  bool KeepsModificationTime(const Thread& thread, const struct stat& file) const;
  Duration RewriteStat(const Thread& thread, uint64_t address) const;
  Duration RewriteStatx(const Thread& thread, uint64_t address) const;

  timespec GetVirtualNow() const;
  timespec HideRealTime(timespec time) const;
  Times GetTimes(const struct stat& file) const;
  Duration GetStatCost(const Times& times) const;
  Times& RecordChange(const struct stat& file);
  void RecordModification(const std::optional<struct stat>& file);
  void RecordCreation(const std::optional<struct stat>& file);
  void RecordUnlink(const std::optional<struct stat>& file);

  const sim::Engine& engine_;
  const Duration real_start_;
  std::map<std::pair<dev_t, ino_t>, Times> times_;
};

}  // namespace quotarig::supervisor
