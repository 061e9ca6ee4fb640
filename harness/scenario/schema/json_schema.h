#pragma once

#include <string>

namespace quotarig::scenario {

// Returns the JSON Schema of scenario files, for editors.
std::string GenerateJsonSchema();

}  // namespace quotarig::scenario
