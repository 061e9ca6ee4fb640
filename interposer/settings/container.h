// Finds the settings that the container was started with, which its processes cannot override.
#pragma once

#include <optional>

#include "interposer/settings/settings.h"

namespace quotarig::settings {

// Returns the first of these environments that has any of the interposer's variables:
//  1. The settings file: see settings_file.h.
//  2. That of PID 1, if it shares this process's mount namespace and has LD_AUDIT or a memory
//     limit. PID 1 keeps a snapshot of the first one with a limit or a CU mask, which survives its
//     exec and setproctitle.
//  3. That of the oldest ancestor in the contiguous chain of ancestors that have LD_AUDIT. One
//     whose environment is unreadable or overwritten (setproctitle) does not end the chain.
//  4. `process_environment`, a null-terminated array.
// `process_environment` may add a memory limit, time limit or priority that the result lacks.
//
// The result refers to a copy that is never freed. Returns nullopt when out of memory.
std::optional<Settings> FindContainerSettings(const char* const* process_environment);

}  // namespace quotarig::settings
