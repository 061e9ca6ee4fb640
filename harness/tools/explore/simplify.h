// Enumerates single-step simplifications of a scenario file, most aggressive first. Many produce an
// invalid scenario, which the caller detects by loading it.
#pragma once

#include <cstddef>

#include "harness/scenario/document/document_node.h"

namespace quotarig::explore {

size_t CountSimplifications(scenario::DocumentNode file);

// Returns `file` with one simplification applied. REQUIRES: `index` < CountSimplifications(file).
scenario::DocumentNode Simplify(scenario::DocumentNode file, size_t index);

}  // namespace quotarig::explore
