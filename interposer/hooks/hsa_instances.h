// A process can load several instances of HSA: a Python wheel's and the system's, for example. The
// hooks support one active instance at a time, which is the first to call hsa_init. Until its last
// hsa_shut_down, hsa_init fails in the others.
#pragma once

#include <link.h>

#include <cstdint>

#include "interposer/hooks/symbol_table.h"

namespace quotarig::hooks {

// `cookie` identifies the instance. REQUIRES, for both: the dynamic linker's lock is held.
[[nodiscard]] bool AddHsaInstance(const link_map& object, const SymbolTable& library,
                                  const uintptr_t* cookie);
// Does nothing if `cookie` is another library's.
void RemoveHsaInstance(const uintptr_t* cookie);

}  // namespace quotarig::hooks
