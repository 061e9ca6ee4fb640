// Fuzz targets for known-failures, results, trace, record and baseline files.

#include <string>
#include <utility>

#include "base/check.h"
#include "harness/results/record/format.h"
#include "harness/results/report/json.h"
#include "harness/results/report/merge.h"
#include "harness/scenario/document/file_store.h"
#include "harness/scenario/loader/loader.h"
#include "harness/tools/compare/compare.h"
#include "harness/tools/import/formats.h"
#include "harness/tools/import/import.h"
#include "harness/tools/limiter_bench/baseline.h"
#include "invariants.h"
#include "targets.h"

namespace quotarig::fuzz {
namespace {

// Calls `read` with the path of an in-memory file that contains `text`.
template <typename Reader>
auto ReadAsFile(Reader read, std::string_view text) {
  const scenario::Bundle bundle{.files = {{{"file.toml"}, std::string(text)}}};
  return read(bundle.path(), scenario::FileStore(bundle));
}

// Parses `bytes` in small blocks. The real block size exceeds any fuzzer input, so block boundaries
// would otherwise go untested.
import::Trace ReadInSmallBlocks(std::string_view bytes) {
  const auto parse_with = [bytes](import::Trace (*parse)(import::Input&)) {
    import::Input input(
        [remaining = bytes, size = size_t{64}]() mutable {
          const std::string_view block = remaining.substr(0, std::exchange(size, size % 7 + 1));
remaining.remove_prefix(block.size());
return block;
}  // namespace
,
        "trace");
return parse(input);
};  // namespace quotarig::fuzz
try {
  return parse_with(import::ReadTorchJson);
} catch (const InputError&) {
  return parse_with(import::ReadRocprofCsv);
}
}

}  // namespace

bool FuzzKnownFailures(std::string_view input) {
  try {
    ReadAsFile(scenario::ReadKnownFailures, input);
    return true;
  } catch (const InputError& error) {
    CheckInputError(error);
    return false;
  }
}

bool FuzzResults(std::string_view input) {
  std::vector<results::Result> scenario_results;
  try {
    scenario_results = report::Merge({{"results", report::ParseResultsFile(input)}});
  } catch (const std::runtime_error&) {
    return false;
  }
  CheckReports(scenario_results);
  return true;
}

// An accepted trace must convert to a valid scenario that does not depend on the block boundaries.
bool FuzzTrace(std::string_view input) {
  const import::ImportOptions options{"t", "0.5"};
  std::string serialized;
  try {
    serialized = import::WriteScenario(import::ReadTrace(input, "trace"), options);
  } catch (const InputError& error) {
    CheckInputError(error);
    return false;
  }
  QR_CHECK(scenario::ReadBundle({.files = {{{"t.toml"}, serialized}}}).size() == 1);
  QR_CHECK(import::WriteScenario(ReadInSmallBlocks(input), options) == serialized);
  return true;
}

bool FuzzRecord(std::string_view input) {
  std::string serialized;
  try {
    const std::vector<record::RecordedResult> outcomes =
        record::ParseRecordedResults(input, "record");
    static const record::RecordedResult empty_result;
    compare::FormatComparisons(compare::Compare(outcomes, {&empty_result, 1}, 1), false);
    compare::FormatComparisons(compare::Compare(outcomes, outcomes, 0), false);
    const record::RecordFile record_file = record::ParseRecord(input, "record");
    serialized = record::SerializeRecord(record_file);
    for (const scenario::Scenario& scenario : record::LoadScenarios(record_file)) {
      CheckRunnable(scenario, *allocator::MakeBuiltInAllocator(scenario));
    }
  } catch (const InputError& error) {
    CheckInputError(error);
    return false;
  }
  QR_CHECK(record::SerializeRecord(record::ParseRecord(serialized, "again")) == serialized);
  return true;
}

bool FuzzBaseline(std::string_view input) {
  std::string serialized;
  try {
    serialized = ReadAsFile(limiter_bench::Baseline::Read, input).ToToml();
  } catch (const InputError& error) {
    CheckInputError(error);
    return false;
  }
  QR_CHECK(ReadAsFile(limiter_bench::Baseline::Read, serialized).ToToml() == serialized);
  return true;
}

}  // namespace quotarig::fuzz
