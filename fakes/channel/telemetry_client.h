#pragma once

#include <string_view>

#include "fakes/channel/telemetry.h"

namespace quotarig::channel {

// Sends a query and returns the reply, whose `is_valid` is false outside a pod. Truncates `text` to
// fit Query::text. Thread-safe; preserves errno.
Reply QueryTelemetry(QueryKind kind, std::string_view text, uint32_t gpu = kNoGpu,
                     uint32_t first_process = 0);

}  // namespace quotarig::channel
