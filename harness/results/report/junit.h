#pragma once

#include <span>
#include <string>

#include "harness/results/evaluation/result.h"

namespace quotarig::report {

// JUnit XML: a testsuite for each scenario, with a testcase for each check and at least one.
std::string ToJunit(std::span<const results::Result> results);

}  // namespace quotarig::report
