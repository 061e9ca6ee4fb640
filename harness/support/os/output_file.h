#pragma once

#include <string>
#include <string_view>

#include "harness/support/os/file.h"

namespace quotarig::os {

// Replaces a regular file atomically: content is written to a temporary file in the same directory,
// which Commit renames. Symbolic links are followed, and the mode and owner are preserved. Pipes,
// devices and open descriptors such as /dev/stdout are written directly.
//
// If the file is writable but cannot be replaced by rename(), such as a mount point, Commit
// allocates the space and overwrites it in place. All methods throw std::system_error.
class OutputFile {
 public:
  // Also removes the temporary files that killed processes have left in the same directory.
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void Write(std::string_view bytes) const;
  void Commit();

 private:
  void CreateTemporaryFile();
  void CopyInPlace() const;

  const std::string action_;    // for messages
  std::string target_;          // empty if the output is written directly
  std::string temporary_path_;  // empty if no temporary file exists in the file system
  Fd file_;
};

// Resolves the symbolic links in `path`, whether or not the target exists. Stops at a link to an
// open descriptor, which it returns as /proc/PID/fd/N.
std::string ResolveOutputPath(const std::string& path);

// Whether the path, such as /dev/stdout or /dev/fd/3, names an open descriptor.
bool IsDescriptorPath(const std::string& path);

// Whether the existing file `path` can be written; if not, sets errno. For a descriptor of this
// process, its access mode decides, not its file's permissions.
bool IsWritableFile(const std::string& path);

}  // namespace quotarig::os
