#pragma once

#include "harness/tools/explore/case_evaluator.h"

namespace quotarig::explore {

// Repeatedly simplifies `test_case.file` while it reproduces the same violation, and updates
// `outcome` to match. Returns true if the file was reduced.
//
// Removing a step can by itself make one of the scenario's checks fail. For such a violation, the
// reduced file must therefore also pass with the built-in interposer.
bool Shrink(const scenario::Scenario& original, TestCase& test_case, CaseOutcome& outcome,
            WorkerPool& workers);

bool PassesWithBuiltInInterposer(const scenario::Scenario& original, const TestCase& test_case,
                                 WorkerPool& workers);

}  // namespace quotarig::explore
