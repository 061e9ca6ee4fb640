#include "harness/tools/explore/explorer.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "harness/scenario/loader/flatten.h"
#include "harness/tools/explore/shrink.h"
#include "harness/tools/explore/test_case.h"

namespace quotarig::explore {
namespace {

using results::Status;
using scenario::Scenario;
using Interposer = WorkerPool::Interposer;
using RunFunction = WorkerPool::RunFunction;

// Maximum number of instructions traced per call, in a seeded and in an exhaustive search.
constexpr uint64_t kMaxSampledInstructions = 50'000;
constexpr uint64_t kMaxExhaustiveInstructions = 1'000'000;

std::string FormatCount(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

class Explorer {
 public:
  Explorer(const Scenario& scenario, size_t scenario_index, const CaseOutcome& first,
           const SearchOptions& options, WorkerPool& workers)
      : scenario_(scenario),
        scenario_index_(scenario_index),
        reference_profile_(first.reference_profile),
        options_(options),
        workers_(workers),
        report_{.result = first.result},
        outcome_(first) {}

  SearchReport Run() {
    results::Result& result = report_.result;
    if (result.status == Status::kError || result.status == Status::kSkipped) return report_;
    test_case_ = {scenario::FlattenScenario(scenario_, options_.overrides),
                  {.use_scenario_checks = true},
                  result.seed};
    flattened_ = test_case_.file;
    result.message = fmt::format("seed {}", result.seed);
    // The seed has no effect if no process runs.
    if (!outcome_.ends_search && !reference_profile_.empty())
      options_.exhaustive ? SearchExhaustively() : SearchSeeds();

    if (outcome_.violation.kind == Violation::Kind::kNone) return report_;
    std::erase_if(result.checks,
                  [](const results::Check& check) { return IsFailure(check.status); });
    results::Check check{.name = outcome_.violation.name, .location = {scenario_.file}};
    if (outcome_.known_failure_reason.empty()) {
      result.message.clear();
      TryShrink();
      result.status = check.status = Status::kFailed;
      result.seed = test_case_.seed;
      check.message = fmt::format("{} (found in run {})", FormatViolation(), run_count_);
    } else {
      result.status = check.status = Status::kXfailed;
      result.message += "; " + outcome_.known_failure_reason;
      check.message = outcome_.violation.message;
    }
    result.checks.insert(result.checks.begin(), check);
    return report_;
  }

 private:
  // Runs up to `count` cases, until one ends the search. A case without faults runs the original
  // scenario.
  void RunCases(size_t count, const std::function<uint64_t(size_t)>& get_seed,
                const std::function<InjectedFaults(size_t)>& get_faults) {
    const CaseEvaluator evaluator{scenario_, options_.known_failures};
    const auto make_case = [&](size_t index) {
      const InjectedFaults faults = get_faults(index);
      return faults.empty()
                 ? TestCase{flattened_, {.use_scenario_checks = true}, get_seed(index)}
                 : InjectFaults(scenario_, flattened_, reference_profile_, faults, get_seed(index));
    };
    const auto job = [&](size_t index, const RunFunction& run_scenario) {
      const TestCase test_case = make_case(index);
      return test_case.check_options.use_scenario_checks
                 ? evaluator.Evaluate(scenario_, test_case.seed, test_case.check_options,
                                      run_scenario)
                 : evaluator.Evaluate(test_case, run_scenario);
    };
    const auto match =
        FindFirstMatch(workers_, scenario_.name, count, job, [this](const CaseOutcome& outcome) {
          if (!outcome.known_failure_reason.empty()) outcome_ = outcome;
          return outcome.ends_search;
        });
    run_count_ += match ? match->index + 1 : count;
    if (!match) return;
    outcome_ = match->outcome;
    test_case_ = make_case(match->index);
  }

  // Fills in `effects` for each of `sites` by tracing up to `max_instructions`, in a run that is
  // otherwise the same as one with a fault of `kind` at one of the sites.
  void TraceCallSites(std::vector<CallSite>& sites, scenario::EventKind kind,
                      uint64_t max_instructions) {
    if (sites.empty()) return;
    InjectedFaults faults;
    for (const CallSite& site : sites) {
      faults.push_back({kind, site.target_index, kStartTime, Duration(1), site.function, site.nth,
                        max_instructions});
    }
    const auto job = [&](size_t, const RunFunction& run_scenario) {
      const TestCase test_case =
          InjectFaults(scenario_, flattened_, reference_profile_, faults, options_.first_seed);
      Scenario traced_scenario =
          scenario::ReadFlattenedScenario(scenario::ToToml(test_case.file), scenario_);
      // The injected events follow the scenario's. A zero-length pause, which a file cannot
      // specify, traces the call without affecting the run.
      const size_t first_injected_event = scenario_.events.size();
      for (scenario::Event& event :
           std::span(traced_scenario.events).subspan(first_injected_event, sites.size())) {
        event.kind = scenario::EventKind::kPause;
        event.duration = Duration::zero();
      }
      run_log::RunLog run_log;
      const results::Result result =
          run_scenario(traced_scenario, test_case.seed, Interposer::kUnderTest, run_log);
      if (result.status == Status::kError) throw std::runtime_error(result.message);
      for (run_log::InjectionPoint& injection_point : run_log.injection_points) {
        if (injection_point.event_index >= first_injected_event)
          sites[injection_point.event_index - first_injected_event].effects =
              std::move(injection_point.effects);
      }
      return sites;
    };
    sites = workers_.RunOne<std::vector<CallSite>>(scenario_.name + ": counting instructions", job);
  }

  void SearchSeeds() {
    std::vector<uint64_t> seeds;
    for (uint64_t i = 1; i < options_.seed_count; ++i) {
      if (options_.shard.Contains(scenario_index_ * options_.seed_count + i))
        seeds.push_back(options_.first_seed + i);
    }
    if (options_.seed_count > 1) {
      SetSearchDescription(fmt::format("seeds {} to {}", options_.first_seed,
                                       options_.first_seed + (options_.seed_count - 1)));
    }
    if (seeds.empty()) return;
    std::vector<CallSite> sites = SampleCallSites(reference_profile_);
    TraceCallSites(sites, scenario::EventKind::kPause, kMaxSampledInstructions);
    RunCases(
        seeds.size(), [&](size_t index) { return seeds[index]; },
        [&](size_t index) {
          return IsFaultFreeSeed(seeds[index])
                     ? InjectedFaults()
                     : GenerateFaults(seeds[index], reference_profile_, sites);
        });
  }

  void SearchExhaustively() {
    // Longer than the reference run, so that all other processes run until they end or block.
    const Duration pause =
        std::chrono::ceil<std::chrono::seconds>(GetRunDuration(reference_profile_) + Duration(1));
    InjectedFaults faults;
    uint64_t kill_count = 0;
    uint64_t pause_count = 0;
    uint64_t call_count = 0;
    uint64_t instruction_count = 0;
    for (size_t target_index = 0; target_index < reference_profile_.size(); ++target_index) {
      for (const auto kind : {scenario::EventKind::kKill, scenario::EventKind::kPause}) {
        std::vector<CallSite> sites = ListAllCallSites(reference_profile_, target_index);
        TraceCallSites(sites, kind, kMaxExhaustiveInstructions);
        for (const CallSite& site : sites) {
          for (const uint64_t instruction : ListDistinctInstructions(site, kind)) {
            ++(kind == scenario::EventKind::kKill ? kill_count : pause_count);
            if (!options_.shard.Contains(scenario_index_ + kill_count + pause_count)) continue;
            faults.push_back(
                {kind, target_index, kStartTime, pause, site.function, site.nth, instruction});
          }
          if (kind == scenario::EventKind::kKill) continue;
          ++call_count;
          instruction_count += site.effects.size();
          WarnIfTruncated(site);
        }
      }
    }
    if (call_count == 0) {
      report_.result.warnings.emplace_back(
          "no call step allocates or frees, so --exhaustive had nothing to try; use --seeds");
    }
    SetSearchDescription(fmt::format("{} and {} for the {} of {}", FormatCount(kill_count, "kill"),
                                     FormatCount(pause_count, "pause"),
                                     FormatCount(instruction_count, "instruction"),
                                     FormatCount(call_count, "call")));
    RunCases(
        faults.size(), [this](size_t) { return options_.first_seed; },
        [&](size_t index) { return InjectedFaults{faults[index]}; });
  }

  // `description` must remain accurate after the results of all shards are merged.
  void SetSearchDescription(const std::string& description) {
    const int shard_count = options_.shard.count;
    report_.result.message =
        shard_count == 1 ? description
                         : fmt::format("{}, divided among {} shards", description, shard_count);
  }

  void WarnIfTruncated(const CallSite& site) {
    if (site.effects.size() < kMaxExhaustiveInstructions) return;
    report_.result.warnings.push_back(
        fmt::format("only the first {} instructions of use {} of {} by {} were tried",
                    kMaxExhaustiveInstructions, site.nth, GetInfo(site.function).name,
                    reference_profile_[site.target_index].address));
  }

  // The violation is reported even if a harness error occurs during shrinking.
  void TryShrink() {
    try {
      ShrinkIfApplicable();
    } catch (const std::runtime_error& error) {
      report_.shrink_error = error.what();
      WriteShrunkScenario();
    }
  }

  // Spins and timeouts are not shrunk, because each reproduction takes too long.
  void ShrinkIfApplicable() {
    const Violation::Kind kind = outcome_.violation.kind;
    const bool is_fault_free = test_case_.check_options.use_scenario_checks;
    if (kind == Violation::Kind::kScenarioCheck &&
        (options_.is_testing_built_in ||
         !PassesWithBuiltInInterposer(scenario_, test_case_, workers_)))
      return;
    if (kind == Violation::Kind::kSlowAbort) {
      if (!is_fault_free) WriteShrunkScenario();
      return;
    }
    if (Shrink(scenario_, test_case_, outcome_, workers_) || !is_fault_free ||
        !outcome_.violation.expectation.empty())
      WriteShrunkScenario();
  }

  std::string FormatViolation() const {
    return outcome_.violation.message +
           (outcome_.injection_points.empty() ? "" : ", after " + outcome_.injection_points);
  }

  void WriteShrunkScenario() {
    scenario::EraseKey(test_case_.file, "tags");
    scenario::SetKey(
        test_case_.file, "description",
        scenario::MakeStringNode(fmt::format("From {}, with seed {}: {}", scenario_.name,
                                             test_case_.seed, FormatViolation())));
    report_.shrunk_scenario = scenario::ToToml(test_case_.file);
    if (!outcome_.violation.expectation.empty()) {
      report_.shrunk_scenario += "\n[[expect]]\n" + outcome_.violation.expectation;
    }
  }

  const Scenario& scenario_;
  const size_t scenario_index_;
  const ReferenceProfile& reference_profile_;
  const SearchOptions& options_;
  WorkerPool& workers_;
  SearchReport report_;
  scenario::DocumentNode flattened_;
  uint64_t run_count_ = 1;
  CaseOutcome outcome_;
  TestCase test_case_;  // the case that produced `outcome_`
};

}  // namespace

std::vector<CaseOutcome> RunFirstSeed(std::span<const Scenario> scenarios,
                                      const SearchOptions& options, WorkerPool& workers) {
  std::vector<CaseOutcome> outcomes(scenarios.size());
  const auto job = [&](size_t index, const RunFunction& run_scenario) {
    const CaseEvaluator evaluator{.original = scenarios[index],
                                  .known_failures = options.known_failures,
                                  .is_reference_run = true};
    return evaluator.Evaluate(scenarios[index], options.first_seed, {.use_scenario_checks = true},
                              run_scenario);
  };
  workers.Run<CaseOutcome>("the first seed", scenarios.size(), job,
                           [&](size_t index, CaseOutcome outcome) {
                             outcomes[index] = std::move(outcome);
                             return true;
                           });
  return outcomes;
}

SearchReport Explore(const Scenario& scenario, size_t scenario_index, const CaseOutcome& first,
                     const SearchOptions& options, WorkerPool& workers) {
  return Explorer(scenario, scenario_index, first, options, workers).Run();
}

}  // namespace quotarig::explore
