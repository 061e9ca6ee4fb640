// Invariants for any input that a reader accepts or rejects. Each function aborts on a violation.
#pragma once

#include <span>

#include "harness/results/evaluation/result.h"
#include "harness/runner/allocator/allocator.h"
#include "harness/scenario/loader/loader.h"

namespace quotarig::fuzz {

// Checks that the message of `error` has a location prefix and only printable characters.
void CheckInputError(const InputError& error);

// Checks that `scenario_results` round-trip through JSON, and that every report can be generated.
void CheckReports(std::span<const results::Result> scenario_results);

// Checks that `scenario` can be run on a stub backend, evaluated and reported. Returns false if
// `allocator` failed.
bool CheckRunnable(const scenario::Scenario& scenario, allocator::Allocator& allocator);

// Runs a fixed pseudo-random workload on the first and last GPU of `node`. Defined in channel.cc.
void CheckGpus(const scenario::Node& node);

}  // namespace quotarig::fuzz
