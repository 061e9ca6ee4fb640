// Traverses the steps that a process can reach, including those of the sequences that it plays.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/scenario/model/scenario.h"

namespace quotarig::results {

// Returns the step lists that `step` executes: the body of a `fork` or an `exec`, the sequence of a
// `play`, or the branches of a `parallel`. Empty for any other step.
std::vector<const scenario::Steps*> GetNestedStepLists(const scenario::Scenario& scenario,
                                                       const scenario::Step& step);

// `path` identifies `step` in check names and record files: "3" is the third step, "3.1" is nested
// in it, "3.2.1" is in its second branch, and "infer.1" is in the sequence "infer".
using StepVisitor = std::function<bool(const scenario::Step& step, const std::string& path,
                                       bool any_nested_result)>;

// Calls `visit` once for each step reachable from `steps`, after the steps nested in it.
// `any_nested_result` is whether it returned true for any of those that are directly nested, even
// under an earlier `play` of the same sequence. Returns whether it returned true for any of
// `steps`.
bool VisitStepsInPostOrder(const scenario::Scenario& scenario, const scenario::Steps& steps,
                           const StepVisitor& visit);

}  // namespace quotarig::results
