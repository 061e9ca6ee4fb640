#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "harness/scenario/model/limits.h"
#include "harness/support/text/input_error.h"
#include "harness/support/text/strings.h"
#include "harness/support/text/unicode.h"
#include "harness/tools/import/import.h"
#include "harness/tools/import/schedule.h"

namespace quotarig::import {
namespace {

bool IsAlphanumeric(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

// Returns the unqualified function name, restricted to characters valid in a bare TOML key.
std::string ShortenKernelName(std::string_view name) {
  constexpr size_t kMaxLength = 40;
  constexpr std::string_view kAnonymous = "(anonymous namespace)";
  std::string word;
  for (bool starts_new_word = false; !name.empty(); name.remove_prefix(1)) {
    if (name.starts_with(kAnonymous)) name.remove_prefix(kAnonymous.size() - 1);
    if (name[0] == '<' || name[0] == '(' || name[0] == '[') break;
    const bool is_kept = IsAlphanumeric(name[0]) || name[0] == '_';
    if (is_kept && std::exchange(starts_new_word, false)) word.clear();
    if (is_kept && word.size() < kMaxLength) word += name[0];
    if (name[0] == ' ' || name[0] == ':') starts_new_word = true;
  }
  return word.empty() ? "kernel" : word;
}

// Returns a TOML string with a glob that matches `name`. Unprintable characters become "?", as does
// the "{" of "${", which would otherwise be a matrix substitution.
std::string MakeMatchPattern(std::string_view name) {
  std::string pattern = "\"";
  while (!name.empty()) {
    const std::string_view next = name.substr(0, DecodeFirstCodePoint(name).size);
    name.remove_prefix(next.size());
    if (next == "\"" || next == "\\") pattern += '\\';
    const bool needs_wildcard = (next == "{" && pattern.ends_with('$')) || !IsPrintable(next);
    pattern += needs_wildcard ? "?" : next;
  }
  return pattern + '"';
}

class ScenarioWriter {
 public:
  ScenarioWriter(const Trace& trace, const ImportOptions& options)
      : trace_(trace),
        name_(options.name),
        bound_(options.bound),
        removed_gap_(options.removed_gap) {}

  std::string Write() && {
    WriteHeader();
    WritePod();
    WriteKernels();
    if (trace_.gpu_count > 1) WriteParallelSequence();
    for (uint32_t gpu = 0; gpu < trace_.gpu_count; ++gpu) WriteGpuSequence(gpu);
    constexpr size_t kMaxTrailerSize = 256;  // for the checksum that the caller appends
    if (text_.size() + kMaxTrailerSize > MiB(scenario::kMaxFileMib).count()) {
      throw InputError(
          trace_.source, 0,
          fmt::format("its scenario would be larger than the limit of {} MiB; trace a shorter run",
                      scenario::kMaxFileMib));
    }
    return std::move(text_);
  }

 private:
  template <typename... Arguments>
  void Print(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_ += fmt::format(format, std::forward<Arguments>(arguments)...);
  }

  void WriteHeader() {
    Print(
        R"(# Written by `quotarig import`. Another scenario can `include` this file, which leaves its pod out,
# and loop the trace with {{ play = "{0}", for = "10s" }}.
#
# ASSUMPTION: a trace does not say what bounds a kernel, so each has bound = {1}. That matters
# under a CU mask and beside other kernels. Change it below, or import again with --bound.
{3}format = 1
description = "A trace of {2} kernels, played once"
)",
        name_, bound_, FormatWithCommas(std::ssize(trace_.dispatches)),
        removed_gap_ > Duration::zero()
            ? "#\n# ASSUMPTION: " + DescribeRemovedGap(removed_gap_) + ".\n"
            : "");
  }

  void WritePod() {
    Print(R"(
[[node]]
gpus = {1}

[[pod]]
name = "{0}"
limits = {{ "amd.com/gpu" = {1} }}

[[pod.process]]
steps = [{{ play = "{0}" }}]

[[expect]]
pod = "{0}"
metric = "kernels"
equals = {2}
)",
          name_, trace_.gpu_count, trace_.dispatches.size());
  }

  void WriteKernels() {
    struct Total {
      double nanoseconds = 0;
      double count = 0;
    };
    std::vector<Total> totals(trace_.names.size());
    for (const Dispatch& dispatch : trace_.dispatches) {
      totals[dispatch.kernel].nanoseconds += static_cast<double>(dispatch.time.count());
      ++totals[dispatch.kernel].count;
    }
    Print("\n# Each `time` is the mean. The launches below have their own.\n");
    for (size_t i = 0; i < totals.size(); ++i) {
      keys_.push_back(fmt::format("{}-{}-{}", name_, i, ShortenKernelName(trace_.names[i])));
      const Duration mean(static_cast<int64_t>(totals[i].nanoseconds / totals[i].count));
      Print("\n[kernel.{}]\ntime = \"{}\"\nbound = {}\nmatch = {}\n", keys_[i], FormatTime(mean),
            bound_, MakeMatchPattern(trace_.names[i]));
    }
  }

  void WriteParallelSequence() {
    Print("\n[sequence.{}]\nsteps = [{{ parallel = [\n", name_);
    for (uint32_t gpu = 0; gpu < trace_.gpu_count; ++gpu) {
      Print("  [{{ call = \"hipSetDevice\", gpu = {1} }}, {{ play = \"{0}-gpu{1}\" }}],\n", name_,
            gpu);
    }
    Print("] }}]\n");
  }

  void WriteGpuSequence(uint32_t gpu) {
    Print("\n[[sequence.{}{}.steps]]\nkernels = [\n", name_,
          trace_.gpu_count > 1 ? fmt::format("-gpu{}", gpu) : "");
    for (const std::string& key : keys_) Print("  \"{}\",\n", key);
    Print("]\n# A kernel by its place above, its time and, where known, its workgroups.\n");
    Print("launches = '''\n");
    AppendLaunches(trace_, gpu, text_);
    Print("'''\n");
  }

  const Trace& trace_;
  const std::string& name_;
  const std::string& bound_;
  const Duration removed_gap_;
  std::vector<std::string> keys_;  // of the kernels
  std::string text_;
};

}  // namespace

std::string DeriveScenarioName(std::string_view path) {
  constexpr size_t kMaxLength = 63;
  if (path.starts_with("/dev/") && !path.ends_with(".toml")) return "trace";
  path.remove_prefix(path.rfind('/') + 1);
  if (path.ends_with(".toml")) path.remove_suffix(5);
  std::string name(path.substr(0, kMaxLength));
  std::ranges::replace_if(
      name, [](char c) { return !IsAlphanumeric(c) && c != '_'; }, '-');
  return std::ranges::any_of(name, IsAlphanumeric) ? name : "trace";
}

std::string DescribeRemovedGap(Duration gap) {
  return fmt::format(
      "left out the profiler's start-up gap of {:.6g} ms; --keep-startup-gap keeps it",
      ToSeconds(gap) * 1e3);
}

std::string WriteScenario(const Trace& trace, const ImportOptions& options) {
  return ScenarioWriter(trace, options).Write();
}

}  // namespace quotarig::import
