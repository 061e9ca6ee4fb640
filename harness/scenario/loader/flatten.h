// A scenario as one editable document, for commands that generate scenarios.
#pragma once

#include <string>
#include <vector>

#include "harness/scenario/document/document_node.h"
#include "harness/scenario/document/file_store.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::scenario {

// Rereads the file of `scenario` into a self-contained document, with no matrix, no includes and
// only absolute paths. Each process, and each pod that is not from a manifest, has an explicit name
// and its own table. `overrides` are as for ReadScenarios. Throws InputError.
DocumentNode FlattenScenario(const Scenario& scenario, const std::vector<std::string>& overrides,
                             FileStore files = {});

// Formats `root` as TOML with table headers and one step per line.
std::string ToToml(const DocumentNode& root);

// Reads the output of ToToml, with the name, file and directory of `original`. Throws InputError.
Scenario ReadFlattenedScenario(std::string text, const Scenario& original, FileStore files = {});

// Table editing. SetKey replaces an existing key in place and appends a new one.
DocumentNode* FindKey(DocumentNode& table, std::string_view key);
void SetKey(DocumentNode& table, std::string key, DocumentNode value);
void EraseKey(DocumentNode& table, std::string_view key);
DocumentNode& GetOrCreateList(DocumentNode& table, const std::string& key);
DocumentNode MakeStringNode(std::string text);
DocumentNode MakeIntegerNode(uint64_t number);

}  // namespace quotarig::scenario
