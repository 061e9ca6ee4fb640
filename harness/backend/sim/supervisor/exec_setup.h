#pragma once

#include "base/random.h"
#include "harness/backend/sim/supervisor/tracee.h"

namespace quotarig::supervisor {

struct ExecInfo {
  bool has_loader = false;       // it is dynamically linked
  std::optional<uint64_t> vdso;  // address of the replacement vDSO
  uint64_t entry_address = 0;
};

// Call at the exec stop. Replaces the vDSO, or removes it from the auxiliary vector if it cannot be
// patched, and fills AT_RANDOM from `random`.
ExecInfo PrepareAfterExec(const Tracee& tracee, Random& random);

}  // namespace quotarig::supervisor
