// Tells a container that a process of another container maps one of its blocks.
//
// Containers have separate ledgers, but a node mounts one interposer library into all of them. An
// importer takes a POSIX read lock on the byte of that file whose offset is the handle's key. The
// lock needs no write access, is not inherited by fork, and ends when its process exits or calls
// exec. Containers with separate copies of the library do not see each other's locks.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "interposer/support/handle_table.h"
#include "interposer/support/process_local.h"

namespace quotarig::ledger {

// Thread-safe once it has a path. Without one, no key is ever locked.
class ImportLocks {
 public:
  // The file is opened on first use. REQUIRES: `path` outlives this object.
  void SetPath(const char* path);

  // Locks are reference-counted for each `key`. REQUIRES: `key` is not 0.
  void Lock(uint64_t key);
  void Unlock(uint64_t key);

  // Whether any process on the node has locked `key`.
  bool IsLocked(uint64_t key);

 private:
  int GetDescriptor();

  support::Mutex* mutex_ = nullptr;  // process-local; null without a path
  const char* path_ = nullptr;
  int descriptor_ = 0;  // the program may close it, or reuse its number, at any time
  dev_t device_ = 0;
  ino_t inode_ = 0;
  support::HandleTable<uint32_t, 8> lock_counts_;
};

}  // namespace quotarig::ledger
