// Serializes and parses record files. docs/guides/records.md describes the format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "harness/results/record/record_file.h"

namespace quotarig::record {

// A byte that is not UTF-8 becomes U+FFFD.
std::string SerializeRecord(const RecordFile& record_file);

// The parsers accept arbitrary `bytes`, read no file, and throw InputError prefixed with
// `name`.
RecordFile ParseRecord(std::string_view bytes, const std::string& name);
// Accepts a record or a results file from --json.
std::vector<RecordedResult> ParseRecordedResults(std::string_view bytes, const std::string& name);

// Throws InputError if `path` cannot be read or is larger than 1 GiB.
std::string ReadInputFile(const std::string& path);

}  // namespace quotarig::record
