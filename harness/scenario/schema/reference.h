#pragma once

#include <string>

namespace quotarig::scenario {

// The text of docs/reference/scenario-reference.md.
std::string GenerateReferencePage();

}  // namespace quotarig::scenario
