// The file that backs the region. Its file locks show which slots belong to a live process.
//
// A process acquires slot N by locking byte N of the file. The lock belongs to an open file
// description that only a MADV_DONTFORK mapping (the anchor) refers to. So the lock has the
// lifetime of the address space, as GPU memory does: it is released at exec, and at exit before the
// process becomes a zombie, and it survives closing every descriptor. No PID is involved.
//
// On overlayfs a mapping refers to the underlying file and keeps no lock alive. There the slot is
// held by a POSIX lock, which closing the descriptor releases. A process without that lock
// therefore still counts as alive if /proc/PID/maps shows its anchor.
#pragma once

#include <sys/types.h>

#include <climits>
#include <cstdint>

#include "interposer/ledger/ledger_error.h"
#include "interposer/ledger/region.h"

namespace quotarig::ledger {

// Not thread-safe. The file is never closed.
class RegionFile {
 public:
  // Opens or creates `path`. If it is not a complete region of this version, it is left unmodified
  // and `path` + kFallbackSuffix is used. Fails if live processes use a file that is corrupted, of
  // another version or unlinked, since their charges are unknown.
  LedgerError Open(const char* path);

  // The path that Open tried last.
  const char* path() const { return path_; }

  // All methods below REQUIRE a successful Open.
  Region& region() const { return *region_; }

  // Locks `slot` without blocking, and sets its `pid` and `anchor_offset`. Returns false if another
  // process owns it, or on any error.
  bool TryLockSlot(uint32_t slot);

  // False if a live process owns `slot`, or if that cannot be determined.
  bool IsSlotFree(uint32_t slot);

  // Allocates the disk space of Region::shared. False, with errno set, if there is none.
  bool AllocateSharedRecords();

 private:
  LedgerError OpenPath();
  LedgerError Map(int descriptor);
  bool IsMappedFile(int descriptor) const;
  int Reopen() const;
  int GetDescriptor();
  int OpenDirectory() const;
  bool IsUnlinkedFileInUse() const;
  void LockDirectoryByte() const;

  char path_[PATH_MAX] = {};
  off_t directory_lock_offset_ = 0;  // see LockDirectoryByte
  dev_t device_ = 0;
  ino_t inode_ = 0;
  int descriptor_ = 0;  // the program may close it, or reuse its number, at any time
  Region* region_ = nullptr;
};

}  // namespace quotarig::ledger
