#pragma once

#include <cstddef>

namespace quotarig::ledger {

// Installs a SIGBUS handler that replaces `mapping` with private zero pages if it is accessed after
// its file was truncated. Any other SIGBUS is forwarded to the previous handler. The latest 256
// mappings are guarded, until the program installs a handler that does not chain. Not thread-safe.
void GuardAgainstTruncation(void* mapping, size_t size);

}  // namespace quotarig::ledger
