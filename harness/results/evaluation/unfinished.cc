#include "harness/results/evaluation/unfinished.h"

#include <algorithm>
#include <set>

#include "harness/results/evaluation/nested_steps.h"
#include "harness/workload/protocol/arrivals.h"

namespace quotarig::results {
namespace {

// Finds the steps of one process that were begun and not finished.
class UnfinishedSteps {
 public:
  UnfinishedSteps(const RunIndex& run, const run_log::Process& process)
      : scenario_(run.scenario()), process_(process) {
    Search(run.GetSpec(process).steps);
  }

  const std::vector<const scenario::Step*>& all() const { return all_; }
  const std::vector<const scenario::Step*>& innermost() const { return innermost_; }

 private:
  bool IsUnfinished(const scenario::Step& step) const {
    const auto found = process_.steps.find(step.id);
    if (found == process_.steps.end()) return false;
    uint64_t finished = 0;
    for (const auto& [status, runs] : found->second.status_counts) finished += runs;
    return finished < found->second.start_count;
  }

  // Returns whether any of `steps` is unfinished.
  bool Search(const scenario::Steps& steps) {
    bool any = false;
    for (const scenario::Step& step : steps) {
      if (!IsUnfinished(step)) continue;
      any = true;
      if (!seen_.insert(step.id).second) continue;
      all_.push_back(&step);
      if (!SearchNested(step)) innermost_.push_back(&step);
    }
    return any;
  }

  bool SearchNested(const scenario::Step& step) {
    bool any = false;
    for (const scenario::Steps* list : GetNestedStepLists(scenario_, step)) any |= Search(*list);
    return any;
  }

  const scenario::Scenario& scenario_;
  const run_log::Process& process_;
  std::set<int> seen_;  // several threads may execute one sequence
  std::vector<const scenario::Step*> all_;
  std::vector<const scenario::Step*> innermost_;
};

struct Backlog {
  const scenario::Play* play;
  const run_log::UnfinishedSequence* progress;
  Instant end;  // of its process
};

void AddWaitTimes(const Backlog& backlog, size_t max_count,
                  std::vector<SampleSeries::Item>& waits) {
  const auto& [play, progress, end] = backlog;
  workload::ArrivalGenerator arrivals(*play, progress->start, Random(progress->seed));
  for (uint64_t i = 0; i < progress->completed_count; ++i) arrivals.Next(progress->start);
  // Without `every`, a request arrives only when the previous one completes.
  for (size_t remaining = play->every ? max_count : 1; remaining > 0; --remaining) {
    const std::optional<Instant> arrival = arrivals.Next(progress->last_completion);
    if (!arrival || *arrival >= end) return;
    waits.push_back({end, (end - *arrival).count()});
  }
}

}  // namespace

std::vector<const scenario::Step*> GetActiveSteps(const RunIndex& run,
                                                  const run_log::Process& process) {
  return UnfinishedSteps(run, process).innermost();
}

std::vector<SampleSeries::Item> GetUnfinishedRequests(const RunIndex& run, const Subject& subject,
                                                      std::optional<int> sequence) {
  std::vector<Backlog> backlogs;
  for (const run_log::Process* process : run.GetProcesses(subject)) {
    const UnfinishedSteps open(run, *process);
    for (const scenario::Step* step : open.all()) {
      const auto* play = std::get_if<scenario::Play>(&step->action);
      if (play == nullptr || sequence.value_or(play->sequence) != play->sequence) continue;
      for (const run_log::UnfinishedSequence& progress :
           process->steps.at(step->id).unfinished_sequences) {
        backlogs.push_back({play, &progress, process->ended.value_or(run.log().end)});
      }
    }
  }
  std::vector<SampleSeries::Item> waits;
  for (const Backlog& backlog : backlogs) {
    AddWaitTimes(backlog, std::max<size_t>(kMaxUnfinishedRequests / backlogs.size(), 1), waits);
  }
  return waits;
}

}  // namespace quotarig::results
