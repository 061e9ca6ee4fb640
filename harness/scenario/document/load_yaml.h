#pragma once

#include <string>
#include <vector>

#include "harness/scenario/document/document_node.h"

namespace quotarig::scenario {

// Returns the non-empty documents of a YAML file, with aliases and merge keys resolved. Every
// scalar is a kString, and null is the empty string. Throws InputError.
std::vector<DocumentNode> LoadYaml(const std::string& path, FileStore& files,
                                   const Origin& includer, ExpansionLimit& expansion_limit);

}  // namespace quotarig::scenario
