#include "harness/tools/explore/invariants.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "harness/results/evaluation/allocation_checks.h"
#include "harness/results/evaluation/default_checks.h"
#include "harness/results/evaluation/memory_limits.h"
#include "harness/results/evaluation/unfinished.h"
#include "harness/results/evaluation/units.h"
#include "harness/results/report/failure.h"
#include "harness/scenario/schema/profile_text.h"
#include "harness/tools/explore/reference_profile.h"

namespace quotarig::explore {
namespace {

using run_log::RunAbort;
using run_log::TerminationReason;
using scenario::FormatTomlString;

std::string FormatByteSize(Bytes size) {
  return results::Format(static_cast<double>(size.count()), scenario::Unit::kBytes);
}

bool AreInSameContainer(const run_log::Process& a, const run_log::Process& b) {
  return a.pod == b.pod && a.container == b.container;
}

class InvariantChecker {
 public:
  InvariantChecker(const scenario::Scenario& scenario, const run_log::RunLog& run_log,
                   const CheckOptions& check_options)
      : run_index_(scenario, run_log),
        run_log_(run_log),
        check_options_(check_options),
        steps_(IndexStepsById(scenario)) {}

  std::vector<Violation> FindViolations(const results::Result& result) {
    CheckLimits();
    std::vector<results::Check> allocation_checks;
    results::CheckAllocations(run_index_, allocation_checks);
    for (const results::Check& check : allocation_checks) AddViolation(check.name, check.message);
    if (run_log_.abort) CheckAbort(*run_log_.abort);
    if (check_options_.use_scenario_checks) {
      for (const results::Check& check : result.checks) AddIfFailed(check);
      return std::move(violations_);
    }
    for (const run_log::Process& process : run_log_.processes) {
      if (!process.pod) continue;
      CheckTermination(process);
      if (process.address == check_options_.probe_process) CheckProbeProcess(process);
    }
    return std::move(violations_);
  }

 private:
  void AddViolation(const std::string& name, std::string message, std::string expectation = "") {
    violations_.push_back(
        {Violation::Kind::kInvariant, name, name, std::move(message), std::move(expectation)});
  }

  void AddIfFailed(const results::Check& check) {
    if (check.status != results::Status::kFailed) return;
    std::string message;
    for (std::string line : report::FormatCheckDetails(check)) {
      // Collapse the padding that aligns the report's columns.
      line.erase(std::unique(line.begin(), line.end(),
                             [](char a, char b) { return a == ' ' && b == ' '; }),
                 line.end());
      message.append(message.empty() ? "" : "; ").append(line);
    }
    // A step check's name contains the step number, which changes during shrinking.
    const bool is_step = !check.metric && !check.expected.empty();
    violations_.push_back({Violation::Kind::kScenarioCheck, check.name,
                           is_step ? check.subject + ": " + message : check.name, message});
  }

  // Unlike `run`, this also checks containers without an interposer. The added expectation makes
  // `run` fail in that case too.
  void CheckLimits() {
    for (const results::LimitViolation& violation : results::FindLimitViolations(run_index_)) {
      const results::Check& check = violation.check;
      AddViolation(
          check.name, check.message,
          fmt::format("pod = {}\ngpu = {}\nmetric = \"memory_peak\"\n"
                      "max = \"{}MiB\" # the limit, and the reserve for the runtime's own blocks\n",
                      FormatTomlString(check.subject),
                      FormatTomlString(run_index_.GetSpec(violation.gpu).id),
                      violation.max_allowed.whole_mib()));
    }
  }

  // A deadlock may be a wait for a process that was killed by injection, so CheckTermination
  // handles deadlocks.
  void CheckAbort(const RunAbort& fault) {
    if (fault.kind == RunAbort::Kind::kDeadlock) return;
    const bool is_slow =
        fault.kind == RunAbort::Kind::kSpin || fault.kind == RunAbort::Kind::kTimeout;
    if (is_slow && check_options_.has_kills && fault.process &&
        run_index_.GetSpec(run_log_.processes[*fault.process]).steps.empty()) {
      return;
    }
    AddViolation(std::string(results::kAbortCheckName), fault.message);
    if (is_slow) violations_.back().kind = Violation::Kind::kSlowAbort;
  }

  // Returns where `process` was when it was stopped, or nullopt if it was in a barrier or sleep
  // that the scenario specifies.
  std::optional<std::string> DescribeHangLocation(const run_log::Process& process) const {
    if (run_index_.GetSpec(process).steps.empty()) return "in its command";
    const std::vector<const scenario::Step*> active_steps =
        results::GetActiveSteps(run_index_, process);
    if (active_steps.empty()) return "before its first step or after its last";
    for (const scenario::Step* step : active_steps) {
      if (const auto* call = std::get_if<scenario::Call>(&step->action)) {
        return fmt::format("in {}", GetInfo(call->function).name);
      }
      if (!std::holds_alternative<scenario::Barrier>(step->action) &&
          !std::holds_alternative<scenario::Sleep>(step->action) &&
          !std::holds_alternative<scenario::Play>(step->action)) {
        return "in a step";
      }
    }
    return std::nullopt;
  }

  void CheckTermination(const run_log::Process& process) {
    if (process.termination_reason == TerminationReason::kCrashed &&
        !run_index_.GetSpec(process).steps.empty()) {
      AddViolation(process.address + " succeeds",
                   fmt::format("{} crashed with signal {} ({})", process.address, process.code,
                               strsignal(process.code)));
    }
    const bool is_probe = process.address == check_options_.probe_process;
    if (process.termination_reason != TerminationReason::kStopped ||
        !(is_probe || check_options_.must_terminate.contains(process.address))) {
      return;
    }
    const Duration hang_timeout = is_probe ? kGracePeriod : check_options_.hang_timeout;
    const std::optional<RunAbort>& fault = run_log_.abort;
    const bool is_deadlocked = fault && fault->kind == RunAbort::Kind::kDeadlock &&
                               fault->process &&
                               AreInSameContainer(run_log_.processes[*fault->process], process);
    const std::optional<std::string> location = DescribeHangLocation(process);
    if (!location || (!is_deadlocked && *process.ended - *process.started <= hang_timeout)) return;
    AddViolation(process.address + " does not hang",
                 fmt::format("{} hangs {}", process.address, *location),
                 fmt::format("pod = {}\nmetric = \"runtime_s\"\nmax = \"{}s\"\n",
                             FormatTomlString(process.address), ToSeconds(hang_timeout)));
  }

  // Returns true if, from the start of `probe_process` on, its container had no other process and
  // each of its GPUs had `size` bytes free.
  bool HadFreeMemory(const run_log::Process& probe_process, Bytes size) const {
    for (const run_log::Process& other : run_log_.processes) {
      const bool has_ended = other.ended && *other.ended <= *probe_process.started;
      if (&other != &probe_process && AreInSameContainer(other, probe_process) && !has_ended)
        return false;
    }
    const auto allocations = run_index_.GetAllocations(
        {.pod = scenario::PodAddress{*probe_process.pod, probe_process.container}});
    return std::ranges::all_of(allocations, [&](const results::PodAllocation& entry) {
      return size <= MiB(entry.allocation->memory_mib) &&
             HadFreeMemoryOnGpu(entry.allocation->gpu, probe_process, size);
    });
  }

  bool HadFreeMemoryOnGpu(run_log::GpuId gpu, const run_log::Process& probe_process,
                          Bytes size) const {
    std::map<run_log::ProcessId, Bytes> peak_usage;
    for (const run_log::MemoryChange& change : run_log_.memory_changes) {
      if (change.gpu != gpu || &run_log_.processes[change.process] == &probe_process) continue;
      Bytes& usage = peak_usage[change.process];
      usage = change.time < *probe_process.started ? change.allocated
                                                   : std::max(usage, change.allocated);
    }
    for (const auto& [process, usage] : peak_usage) {
      // A child may have outlived its parent.
      if (usage > Bytes() && AreInSameContainer(run_log_.processes[process], probe_process))
        return false;
      size += usage;
    }
    return size <= MiB(run_index_.GetSpec(gpu).memory_mib);
  }

  void CheckProbeProcess(const run_log::Process& probe_process) {
    for (const auto& [id, outcome] : probe_process.steps) {
      const Bytes size = std::get<scenario::Call>(steps_[id]->action).size;
      if (outcome.status_counts.empty() || outcome.status_counts.contains(0) ||
          !HadFreeMemory(probe_process, size))
        continue;
      return AddViolation(
          probe_process.address + " gets the whole limit",
          fmt::format("{} was refused {}, though the container's other processes had ended",
                      probe_process.address, FormatByteSize(size)));
    }
  }

  const results::RunIndex run_index_;
  const run_log::RunLog& run_log_;
  const CheckOptions& check_options_;
  const std::vector<const scenario::Step*> steps_;
  std::vector<Violation> violations_;
};

}  // namespace

std::vector<Violation> FindViolations(const scenario::Scenario& scenario,
                                      const run_log::RunLog& run_log, const results::Result& result,
                                      const CheckOptions& check_options) {
  return InvariantChecker(scenario, run_log, check_options).FindViolations(result);
}

bool UsesAllocatedLimit(const scenario::Container& container) {
  const auto sets_loader = [](const scenario::StringMap& env) {
    return env.contains("LD_AUDIT") || env.contains("LD_PRELOAD");
  };
  const auto is_setting = [](const auto& entry) {
    return entry.first.starts_with("HIP_DEVICE_MEMORY_") ||
           entry.first.ends_with("_VISIBLE_DEVICES");
  };
  return !sets_loader(container.env) && std::ranges::none_of(container.env, is_setting) &&
         std::ranges::none_of(container.processes, sets_loader, &scenario::Process::env);
}

}  // namespace quotarig::explore
