// The contents of the files under /proc that would show the real clock, or the host's entropy or
// load.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/random.h"
#include "harness/backend/sim/supervisor/tracer.h"

namespace quotarig::supervisor {

// `path` is canonical, such as "/proc/12/task/13/stat". A NUMA node's meminfo in /sys counts too.
bool IsVirtualProcFile(std::string_view path);

// Returns the contents that `reader` sees for `path`, whose real contents are `real_text`; nullopt
// if the file describes a process outside its container. REQUIRES: IsVirtualProcFile(path).
std::optional<std::string> GenerateProcFile(std::string_view path, const std::string& real_text,
                                            const Thread& reader, Tracer& tracer, Instant now,
                                            Random& random);

}  // namespace quotarig::supervisor
