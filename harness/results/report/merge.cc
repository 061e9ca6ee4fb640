#include "harness/results/report/merge.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

#include "harness/results/evaluation/evaluate.h"

namespace quotarig::report {
namespace {

using results::Result;
using results::Status;

std::string FormatShard(const Shard& shard) {
  return fmt::format("shard {}/{}", shard.index, shard.count);
}

bool SplitsSeeds(const ShardLabel& label) { return label.split_by == "seeds"; }

// The label determines each result's position, so it must be consistent with the file's results.
void ValidateLabel(const NamedResults& part) {
  const ShardLabel& label = *part.file.shard;
  const auto [index, count] = label.shard;
  if (index < 1 || index > count || (!SplitsSeeds(label) && label.split_by != "scenarios")) {
    throw MergeError(fmt::format("{}: invalid shard label: {} of {}", part.path,
                                 FormatShard(label.shard), label.split_by));
  }
  const uint64_t expected_count =
      SplitsSeeds(label) ? label.scenario_count
                         : label.scenario_count / count +
                               (label.scenario_count % count >= static_cast<uint64_t>(index));
  if (part.file.results.size() != expected_count) {
    throw MergeError(fmt::format("{}: {} should have {} of the {} scenarios, but has {}", part.path,
                                 FormatShard(label.shard), expected_count, label.scenario_count,
                                 part.file.results.size()));
  }
}

// Returns "" if both labels belong to one command.
std::string DescribeLabelDifference(const ShardLabel& one, const ShardLabel& other) {
  if (one.split_by != other.split_by) {
    return fmt::format("one splits {} and the other {}", one.split_by, other.split_by);
  }
  if (one.shard.count != other.shard.count) {
    return fmt::format("one is {} and the other {}", FormatShard(one.shard),
                       FormatShard(other.shard));
  }
  if (one.flags != other.flags) {
    return fmt::format("one ran with {} and the other with {}", one.flags, other.flags);
  }
  if (one.scenario_count != other.scenario_count) {
    return fmt::format("one selected {} scenarios and the other {}", one.scenario_count,
                       other.scenario_count);
  }
  return one.selection_hash == other.selection_hash
             ? ""
             : "they selected different scenarios, or the same ones in a different order";
}

void ValidateSameCommand(const NamedResults& first, const NamedResults& part) {
  const std::string difference = first.file.shard && part.file.shard
                                     ? DescribeLabelDifference(*first.file.shard, *part.file.shard)
                                     : "only one of them ran with --shard";
  if (difference.empty()) return;
  throw MergeError(
      fmt::format("{} and {} are not shards of one run: {}", first.path, part.path, difference));
}

Result MakeIncompleteResult(std::string name, std::string message) {
  return {.name = std::move(name), .status = Status::kError, .message = std::move(message)};
}

void AddInterruptedError(const NamedResults& part, std::vector<Result>& errors) {
  const auto unfinished = std::ranges::count(part.file.results, results::SkipCause::kInterrupted,
                                             &results::Result::skip_cause);
  if (unfinished == 0) return;
  errors.push_back(
      MakeIncompleteResult(part.file.shard ? FormatShard(part.file.shard->shard) : part.path,
                           fmt::format("interrupted with {} of {} scenarios unfinished", unfinished,
                                       part.file.results.size())));
}

// Adds one result for the whole range [`first`, `last`], since a label's count can be huge.
void AddMissingShardsError(int64_t first, int64_t last, int count, std::vector<Result>& errors) {
  if (first > last) return;
  errors.push_back(
      MakeIncompleteResult(first == last ? fmt::format("shard {}/{}", first, count)
                                         : fmt::format("shards {} to {} of {}", first, last, count),
                           "missing from the files given"));
}

// One shard's result for a scenario.
struct ShardResult {
  Shard shard;
  Result* result;
};

// When shards split the seeds, the most severe result represents the scenario. Ties go to the
// lowest seed, which an unsharded command would have reached first.
Result SelectMostSevere(const std::vector<ShardResult>& candidates) {
  constexpr std::array kSeverityOrder = {Status::kError,   Status::kFailed,  Status::kXfailed,
                                         Status::kXpassed, Status::kSkipped, Status::kPassed};
  const auto [shard, chosen] = std::ranges::min(candidates, {}, [&](const ShardResult& candidate) {
    return std::pair(std::ranges::find(kSeverityOrder, candidate.result->status),
                     candidate.result->seed);
  });
  double wall_s = 0;
  bool messages_match = true;
  for (const ShardResult& candidate : candidates) {
    wall_s += candidate.result->wall_s;
    messages_match = messages_match && candidate.result->message == chosen->message;
  }
  chosen->wall_s = wall_s;
  // The message counts only that shard's seeds.
  if (chosen->status == Status::kPassed && !messages_match) {
    chosen->message +=
        fmt::format(" in {}, and others in {} more", FormatShard(shard), candidates.size() - 1);
  }
  return std::move(*chosen);
}

std::vector<Result> MergeShards(std::vector<NamedResults>& parts, std::vector<Result>& errors) {
  std::map<int, NamedResults*> by_index;
  for (NamedResults& part : parts) {
    ValidateSameCommand(parts.front(), part);
    ValidateLabel(part);
    const auto [found, is_new] = by_index.emplace(part.file.shard->shard.index, &part);
    if (is_new) continue;
    throw MergeError(fmt::format("{} and {} are both {}", found->second->path, part.path,
                                 FormatShard(part.file.shard->shard)));
  }

  const ShardLabel& label = *parts.front().file.shard;
  const int count = label.shard.count;
  std::map<uint64_t, std::vector<ShardResult>> by_scenario_index;
  int64_t next = 1;
  for (const auto& [index, part] : by_index) {
    AddMissingShardsError(std::exchange(next, int64_t{index} + 1), index - 1, count, errors);
    AddInterruptedError(*part, errors);
    for (uint64_t i = 0; i < part->file.results.size(); ++i) {
      const uint64_t scenario_index = SplitsSeeds(label) ? i : i * count + index - 1;
      by_scenario_index[scenario_index].push_back(
          {part->file.shard->shard, &part->file.results[i]});
    }
  }
  AddMissingShardsError(next, count, count, errors);

  std::vector<Result> merged;
  merged.reserve(by_scenario_index.size());
  for (const auto& [scenario_index, candidates] : by_scenario_index)
    merged.push_back(SelectMostSevere(candidates));
  return merged;
}

// Rejects a run that appears in two files: most likely the shards were run without --shard.
std::vector<Result> MergeUnshardedRuns(std::vector<NamedResults>& parts,
                                       std::vector<Result>& errors) {
  std::map<std::tuple<std::string, std::string, std::string>, const NamedResults*> seen;
  std::vector<Result> merged;
  for (NamedResults& part : parts) {
    AddInterruptedError(part, errors);
    for (Result& result : part.file.results) {
      const NamedResults* first =
          seen.emplace(std::tuple(result.file, result.name, result.rerun_command), &part)
              .first->second;
      if (first != &part) {
        throw MergeError(
            fmt::format("{} and {} both contain scenario {} with the same command line",
                        first->path, part.path, result.name));
      }
      merged.push_back(std::move(result));
    }
  }
  return merged;
}

}  // namespace

std::vector<Result> Merge(std::vector<NamedResults> parts) {
  std::stable_partition(parts.begin(), parts.end(),
                        [](const auto& part) { return part.file.shard.has_value(); });
  const bool has_shard = parts.front().file.shard.has_value();
  std::vector<Result> errors;
  std::vector<Result> merged =
      has_shard ? MergeShards(parts, errors) : MergeUnshardedRuns(parts, errors);
  std::ranges::move(errors, std::back_inserter(merged));
  return merged;
}

}  // namespace quotarig::report
