// Detects that a program has read a file, even one that is not on its command line.
#pragma once

#include <string>

#include "harness/support/os/file.h"

namespace quotarig::cli {

// Observes reads by any process, through any link or mount, from construction onwards.
class ReadWatch {
 public:
  explicit ReadWatch(const std::string& path);

  // False if inotify is unavailable or the file is not readable.
  bool is_active() const { return static_cast<bool>(inotify_); }
  bool WasRead();

 private:
  os::Fd inotify_;
  bool was_read_ = false;
};

}  // namespace quotarig::cli
