#include "harness/results/record/recorded_result.h"

#include "harness/results/evaluation/nested_steps.h"
#include "harness/results/evaluation/run_index.h"
#include "harness/results/evaluation/steps.h"

namespace quotarig::record {
namespace {

void AddMetrics(const results::Metrics& from, Metrics& to) {
  for (const auto& [metric, value] : from) to[std::string(GetInfo(metric).name)] = value;
}

void AddProcess(const results::Process& process, RecordedResult& outcome) {
  Metrics& metrics = outcome.metrics[process.address];
  metrics["ending"] = process.termination_reason;
  std::optional<scenario::Value>& exit_code = metrics["exit_code"];
  if (process.exit_code) exit_code = static_cast<double>(*process.exit_code);
}

void AddPod(const results::Pod& pod, RecordedResult& outcome) {
  Metrics& metrics = outcome.metrics[pod.name];
  AddMetrics(pod.metrics, metrics);
  metrics["phase"] = pod.phase;
  metrics["node"] = pod.node;
  metrics["reasons"] = pod.reasons;
  std::vector<std::string> devices;
  std::string cu_list;
  double memory_mib = 0;
  for (const results::Device& device : pod.devices) {
    cu_list.append(devices.empty() ? "" : ";").append(device.cu_list);
    devices.push_back(device.id);
    memory_mib += device.memory_mib;
  }
  metrics["devices"] = devices;
  metrics["cu_list"] = cu_list;
  metrics["memory_mib"] = memory_mib;
  for (const auto& [name, sequence_metrics] : pod.sequences) {
    AddMetrics(sequence_metrics, outcome.metrics[pod.name + "/sequence " + name]);
  }
  for (const results::Process& process : pod.processes) AddProcess(process, outcome);
}

Step ToRecordedStep(const scenario::Scenario& scenario, const run_log::Process& process,
                    const scenario::Step& step, const std::string& path, uint64_t order) {
  const run_log::StepOutcome& outcome = process.steps.at(step.id);
  Step recorded{.process = process.address,
                .path = path,
                .action = results::FormatStepAction(scenario, step),
                .location = step.location,
                .order = order,
                .start_count = outcome.start_count,
                .error = outcome.error};
  for (const auto& [status, count] : outcome.status_counts) {
    recorded.status_counts[results::FormatHipStatus(status)] = count;
  }
  for (const auto& [key, range] : outcome.return_values) {
    recorded.return_values[std::string(GetInfo(key).name)] = range;
  }
  return recorded;
}

}  // namespace

RecordedResult ToRecordedResult(const results::Result& result) {
  RecordedResult outcome{.name = result.name,
                         .status = std::string(GetName(result.status)),
                         .message = result.message,
                         .skip_cause = result.skip_cause,
                         .backend = result.backend,
                         .digest = result.digest,
                         .elapsed_s = result.elapsed_s,
                         .unrepeatable = result.unrepeatable};
  for (const results::Pod& pod : result.pods) AddPod(pod, outcome);
  for (const results::Process& daemon : result.daemons) AddProcess(daemon, outcome);
  for (const results::Check& check : result.checks) {
    outcome.checks.push_back(
        {.name = check.name,
         .status = std::string(GetName(check.status)),
         .metric = std::string(check.metric ? GetInfo(*check.metric).name : ""),
         .value = check.metric == scenario::Metric::kOutput ? std::nullopt : check.value,
         .location = check.location});
  }
  return outcome;
}

std::vector<Step> CollectSteps(const scenario::Scenario& scenario, const run_log::RunLog& log) {
  if (log.processes.empty()) return {};  // the run never started
  const results::RunIndex run(scenario, log);
  std::vector<Step> steps;
  uint64_t order = 0;
  for (const run_log::Process& process : log.processes) {
    const auto add_step = [&](const scenario::Step& step, const std::string& path,
                              bool /*unused*/) {
      ++order;
      if (process.steps.contains(step.id))
        steps.push_back(ToRecordedStep(scenario, process, step, path, order));
      return false;
    };
    results::VisitStepsInPostOrder(scenario, run.GetSpec(process).steps, add_step);
  }
  return steps;
}

}  // namespace quotarig::record
