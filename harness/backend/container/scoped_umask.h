#pragma once

#include <sys/stat.h>

namespace quotarig::container {

// While it exists, new files and directories are readable by every user of a container, whatever
// the umask that quotarig was started with.
class ScopedUmask {
 public:
  ScopedUmask() = default;
  ScopedUmask(const ScopedUmask&) = delete;
  ScopedUmask& operator=(const ScopedUmask&) = delete;
  ~ScopedUmask() { umask(previous_); }

 private:
  const mode_t previous_ = umask(S_IWGRP | S_IWOTH);
};

}  // namespace quotarig::container
