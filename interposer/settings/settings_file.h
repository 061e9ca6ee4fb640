// The container's variables in a file that every user can read, one NAME=value on each line.
#pragma once

namespace quotarig::support {
class Buffer;
}

namespace quotarig::settings {

inline constexpr char kSettingsFilePath[] = "/etc/quotarig-interposer.env";

// Appends each line of that file to `entries`, trimmed and null-terminated as in /proc/PID/environ.
// Returns false if the file cannot be read.
bool ReadSettingsFile(support::Buffer& entries);

}  // namespace quotarig::settings
