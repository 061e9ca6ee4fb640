#include "harness/cli/output/recorder.h"

#include "harness/cli/output/output_files.h"
#include "harness/results/record/format.h"

namespace quotarig::cli {

Recorder::Recorder(const RunFlags& flags, const backend::Settings& settings,
                   std::span<const scenario::Scenario> scenarios, const scenario::Bundles& bundles,
                   std::span<const scenario::KnownFailure> known_failures)
    : path_(flags.reports.record), scenarios_(scenarios), steps_(scenarios.size()) {
  if (!path_) return;
  // Hash the programs before the run, since they may be rebuilt while it is in progress.
  record_file_ = record::BuildRecordFile(RecordRunOptions(flags.options, settings), scenarios,
                                         bundles, known_failures);
}

std::vector<record::Step> Recorder::CollectSteps(size_t index,
                                                 const runner::ScenarioRun& scenario_run) const {
  if (!path_) return {};
  return record::CollectSteps(scenario_run.GetEffectiveScenario(scenarios_[index]),
                              scenario_run.run_log);
}

bool Recorder::Write(std::span<const results::Result> results) {
  if (!path_) return true;
  try {
    for (size_t index = 0; index < results.size(); ++index) {
      record::RecordedResult& recorded_result = record_file_.entries[index].result;
      recorded_result = record::ToRecordedResult(results[index]);
      record_file_.options.real_device |= results[index].real_device;
      recorded_result.steps = std::move(steps_[index]);
    }
    WriteReport(*path_, record::SerializeRecord(record_file_));
    return true;
  } catch (const std::exception& error) {
    PrintError(error.what());
    return false;
  }
}

}  // namespace quotarig::cli
