#pragma once

#include <string>

#include "harness/scenario/document/document_node.h"

namespace quotarig::scenario {

// Rejects input that would overflow toml++'s stack or take excessive time or memory, and common
// syntax errors for which toml++'s messages suggest no fix. Replaces no-break spaces between
// tokens, typical of text copied from a web page, with ASCII spaces.
void PrecheckToml(std::string& text, const Origin& file);

}  // namespace quotarig::scenario
