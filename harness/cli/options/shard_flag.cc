#include "harness/cli/options/shard_flag.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <charconv>
#include <cstdlib>

namespace quotarig::cli {
namespace {

std::optional<int> ParseShardNumber(std::string_view text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 0) return std::nullopt;
  return number;
}

int ReadShardVariable(const char* name, const char* job) {
  const char* text = std::getenv(name);
  if (text == nullptr) throw UsageError(fmt::format("{} is not set, so this is not {}", name, job));
  const std::optional<int> number = ParseShardNumber(text);
  if (!number) throw UsageError(fmt::format("{} is \"{}\", which is not an index", name, text));
  return *number;
}

// Kubernetes provides the pod's 0-based index, but not the completion count.
report::Shard GetKubernetesShard(int count) {
  const int index = ReadShardVariable("JOB_COMPLETION_INDEX", "a pod of an Indexed Job");
  if (index >= count) {
    throw UsageError(fmt::format(
        "JOB_COMPLETION_INDEX is {}, so the Job has more than {} completions", index, count));
  }
  return {index + 1, count};
}

// The step is computed because SLURM_ARRAY_TASK_STEP is 1 for a list such as 2,4,6. In an unevenly
// spaced list at least one task fails the check, so the results cannot be mistaken for a complete
// set of shards.
report::Shard GetSlurmShard() {
  const auto read_variable = [](const char* name) {
    return ReadShardVariable(name, "a task of an array");
  };
  const int id = read_variable("SLURM_ARRAY_TASK_ID");
  const int min_id = read_variable("SLURM_ARRAY_TASK_MIN");
  const int max_id = read_variable("SLURM_ARRAY_TASK_MAX");
  const int count = read_variable("SLURM_ARRAY_TASK_COUNT");
  const int step = count > 1 ? (max_id - min_id) / (count - 1) : 1;
  if (step < 1 || id < min_id || id > max_id || step * (count - 1) != max_id - min_id ||
      (id - min_id) % step != 0) {
    throw UsageError(
        fmt::format("the array's {} tasks from {} to {} are not evenly spaced, so task {} has no "
                    "shard index; use I/N",
                    count, min_id, max_id, id));
  }
  return {(id - min_id) / step + 1, count};
}

report::Shard ParseShard(std::string_view text) {
  if (text == "slurm") return GetSlurmShard();
  if (const size_t slash = text.find('/'); slash != std::string_view::npos) {
    const int count = ParseShardNumber(text.substr(slash + 1)).value_or(0);
    if (count > 0 && text.substr(0, slash) == "k8s") return GetKubernetesShard(count);
    const int index = ParseShardNumber(text.substr(0, slash)).value_or(0);
    if (index >= 1 && index <= count) return {index, count};
  }
  throw UsageError(fmt::format("\"{}\" is not I/N with I from 1 to N, k8s/N or slurm", text));
}

}  // namespace

void AddShardFlag(Options& options, std::optional<report::Shard>& shard,
                  const std::string& work_unit) {
  options.AddCustom("--shard", "I/N|k8s/N|slurm",
                    "Run one shard of the " + work_unit + ": I of N, or the index of this job",
                    [&shard](const std::string& text) { shard = ParseShard(text); });
}

report::ShardLabel MakeShardLabel(report::Shard shard, std::string work_unit,
                                  std::span<const scenario::Scenario> selected, std::string flags) {
  uint64_t hash = 0;
  for (const scenario::Scenario& scenario : selected) {
    hash = XXH3_64bits_withSeed(scenario.name.data(), scenario.name.size(), hash);
  }
  return {shard, std::move(work_unit), selected.size(), fmt::format("{:016x}", hash),
          std::move(flags)};
}

}  // namespace quotarig::cli
