// Opens and maps the files that the limiters of several processes share.
#pragma once

#include <cstddef>
#include <cstdint>

#include "interposer/limiter/policy/budget.h"

namespace quotarig::limiter {

// Opens the world-writable regular file `path`, creating it and extending it to `size` bytes if
// necessary. On failure, returns -1 and sets errno.
int OpenSharedFile(const char* path, size_t size);

struct MappedBandwidth {
  policy::Budget* bandwidth = nullptr;  // null on failure
  uint64_t file_id = 0;                 // unique on this host
};

// Maps the container's GPU time accounting state from `path`, shared between processes. It is never
// unmapped. Not thread-safe.
MappedBandwidth MapContainerBandwidth(const char* path);

}  // namespace quotarig::limiter
