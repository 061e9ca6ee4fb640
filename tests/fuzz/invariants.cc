#include "invariants.h"

#include <algorithm>
#include <map>
#include <string>

#include "base/check.h"
#include "harness/results/evaluation/evaluate.h"
#include "harness/results/report/csv.h"
#include "harness/results/report/json.h"
#include "harness/results/report/junit.h"
#include "harness/results/report/placements.h"
#include "harness/results/report/terminal.h"
#include "harness/runner/cluster/runner.h"
#include "harness/support/text/strings.h"
#include "harness/support/text/unicode.h"

namespace quotarig::fuzz {
namespace {

void CheckPrintable(std::string_view text) {
  QR_CHECK(std::ranges::none_of(
      text, [](unsigned char c) { return (c < ' ' && c != '\n' && c != '\t') || c == '\x7f'; }));
}

// Each process runs for one second, with one allocation and one kernel on each of its GPUs.
class StubBackend final : public backend::Backend, public backend::FaultInjector {
 public:
  explicit StubBackend(const scenario::Scenario& scenario) : scenario_(scenario) {}

  std::vector<backend::Device> ListDevices(int node) override {
    return std::vector<backend::Device>(scenario_.nodes[node].gpus.size());
  }
  Instant Now() override { return now_; }
  backend::ContainerId StartContainer(const backend::ContainerSpec&) override {
    return ++last_container_id_;
  }
  void StartProcess(backend::ContainerId container, run_log::ProcessId id, const std::string&,
                    const scenario::Process&) override {
    pending_exits_.emplace(now_ + std::chrono::seconds(1), std::pair(container, id));
  }
  void StopContainer(backend::ContainerId container) override {
    std::erase_if(pending_exits_, [&](const auto& end) { return end.second.first == container; });
  }
  void KillProcess(backend::ContainerId, run_log::ProcessId) override {}
  backend::FaultInjector* fault_injector() override { return this; }
  void SetGpuHealth(run_log::GpuId, const GpuHealth&) override {}
  void ArmFault(size_t, run_log::ProcessId) override {}

  backend::BackendEvent WaitForEvent(Instant deadline,
                                     const std::vector<backend::ContainerId>&) override {
    if (pending_exits_.empty() || pending_exits_.begin()->first > deadline) {
      now_ = deadline;
      return backend::DeadlineReached{};
    }
    now_ = pending_exits_.begin()->first;
    return backend::ProcessEnded{pending_exits_.extract(pending_exits_.begin()).mapped().second};
  }

  void CollectResults(run_log::RunLog& run_log) override {
    for (run_log::ProcessId id = 0; id < std::ssize(run_log.processes); ++id) {
      run_log::Process& process = run_log.processes[id];
      if (!process.pod || !process.started) continue;
      const Duration time = *process.ended - *process.started;
      for (const run_log::Allocation& device_allocation : run_log.pods[*process.pod].allocations) {
        if (device_allocation.container != process.container) continue;
        process.gpu_usage[device_allocation.gpu] = {1, time, device_allocation.cu_mask};
        run_log.kernels.push_back(
            {id, device_allocation.gpu, *process.started, *process.ended, time});
        run_log.memory_changes.push_back({*process.started, id, device_allocation.gpu, MiB(1)});
        run_log.memory_changes.push_back({*process.ended, id, device_allocation.gpu, Bytes()});
      }
    }
    std::ranges::stable_sort(run_log.kernels, {}, &run_log::KernelExecution::end);
    std::ranges::stable_sort(run_log.memory_changes, {}, &run_log::MemoryChange::time);
  }

 private:
  const scenario::Scenario& scenario_;
  Instant now_;
  backend::ContainerId last_container_id_ = 0;
  std::multimap<Instant, std::pair<backend::ContainerId, run_log::ProcessId>> pending_exits_;
};

}  // namespace

void CheckInputError(const InputError& error) {
  const std::string_view message = error.what();
  QR_CHECK(message.find(": ") != std::string_view::npos);
  for (const std::string_view line : Split(message, '\n')) {
    QR_CHECK(IsPrintable(line));
  }
}

void CheckReports(std::span<const results::Result> scenario_results) {
  const std::string serialized = report::ToJson(scenario_results);
  QR_CHECK(report::ToJson(report::ParseResults(serialized)) == serialized);
  report::ToJunit(scenario_results);
  report::ToCsv(scenario_results);
  CheckPrintable(report::FormatSweepTables(scenario_results) +
                 report::FormatSummary(scenario_results));
  for (const results::Result& result : scenario_results) {
    CheckPrintable(report::FormatScenarioLine(result) + report::FormatFailureDetails(result));
  }
}

bool CheckRunnable(const scenario::Scenario& scenario, allocator::Allocator& allocator) {
  StubBackend backend(scenario);
  const run_log::RunLog run_log = runner::Run(scenario, backend, allocator).value();
  CheckPrintable(report::FormatPlacements(scenario, run_log));
  const results::Result result = results::Evaluate(scenario, run_log);
  CheckReports({&result, 1});
  return !run_log.abort;
}

}  // namespace quotarig::fuzz
