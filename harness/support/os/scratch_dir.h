#pragma once

#include <string>

#include "harness/support/os/file.h"

namespace quotarig::os {

// A temporary directory under $TMPDIR, else /dev/shm if it has enough free space, else /tmp. The
// destructor removes it recursively. The first instance in a process also removes the stale
// directories of killed processes.
class ScratchDir {
 public:
  ScratchDir();
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir() { Remove(); }

  const std::string& path() const { return path_; }  // absolute, with no symbolic link

  // Lets other users access the contents of path() if they know its last component, which is
  // random. They cannot list its parent directory.
  void AllowTraversal() const;

  // Removes the directory immediately, for a process that exits without running destructors.
  void Remove() const;

 private:
  bool TryCreate(const std::string& parent);

  std::string root_;  // holds the lock file and `path_`
  std::string path_;
  Fd lock_;
};

}  // namespace quotarig::os
