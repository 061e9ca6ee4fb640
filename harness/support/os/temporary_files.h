// Helpers for temporary files and directories. The creating process holds a flock on each until it
// exits, so a stale one can be detected from any PID namespace.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "harness/support/os/file.h"

namespace quotarig::os {

inline constexpr size_t kRandomNameLength = 12;

// Returns 72 random bits as characters that need no shell quoting. Throws std::system_error.
std::string MakeRandomName();

// Returns the paths in `directory` that match the glob `pattern`, are owned by the effective user,
// and are not symbolic links.
std::vector<std::string> ListOwnEntries(const std::string& directory, const std::string& pattern);

// Opens and exclusively locks the regular file at `path`. Returns a closed Fd if the file is
// missing or already locked.
Fd TryLockFile(const std::string& path);

}  // namespace quotarig::os
