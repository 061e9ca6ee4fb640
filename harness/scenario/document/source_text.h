// Reads source files and normalizes their encoding.
#pragma once

#include <string>

#include "harness/scenario/document/document_node.h"

namespace quotarig::scenario {

struct SourceText {
  Origin file;
  std::string text;  // from DecodeText()
};

// Reads a regular file, through `files`. Throws InputError, located at `includer` if that is not
// null and the file cannot be read.
SourceText LoadText(const std::string& path, FileStore& files, const Origin* includer);

}  // namespace quotarig::scenario
