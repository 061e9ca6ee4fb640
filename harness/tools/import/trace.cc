#include "harness/tools/import/trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/bytes.h"
#include "harness/scenario/model/limits.h"
#include "harness/support/text/strings.h"
#include "harness/tools/import/input.h"

namespace quotarig::import {
namespace {

constexpr int64_t kMaxDispatches = 4'000'000;
constexpr int64_t kMaxNames = 50'000;
constexpr Bytes kMaxNameBytes = MiB(24);
constexpr Duration kMaxTraceDuration = std::chrono::hours(scenario::kMaxHours);

}  // namespace

Duration Trace::ComputeKernelTime() const {
  Instant total = kStartTime;
  for (const Dispatch& dispatch : dispatches) total = SaturatingAdd(total, dispatch.time);
  return total - kStartTime;
}

uint32_t TraceBuilder::StringInterner::Intern(std::string_view text) {
  if (const auto found = ids.find(text); found != ids.end()) return found->second;
  bytes += text.size();
  const auto id = static_cast<uint32_t>(texts.size());
  ids.emplace(texts.emplace_back(text), id);
  return id;
}

void TraceBuilder::Add(const Row& row) {
  if (row.time > kMaxTraceDuration) input_.RejectLine("this kernel runs for more than a year");
  dispatches_.push_back({
      .start = row.start,
      .time = std::max(row.time, Duration(1)),
      .graph = row.graph,
      .kernel = names_.Intern(row.name),
      .workgroups = static_cast<uint32_t>(std::clamp<double>(row.workgroups, 0, UINT32_MAX)),
      .gpu = gpus_.Intern(row.gpu),
      .stream = streams_.Intern(row.stream),
  });
  const auto check_limit = [&](size_t count, int64_t max_count, std::string_view what) {
    if (count <= static_cast<size_t>(max_count)) return;
    input_.RejectLine(
        fmt::format("too many {} for one scenario: the limit is {}; trace a shorter run", what,
                    FormatWithCommas(max_count)));
  };
  check_limit(dispatches_.size(), kMaxDispatches, "kernels");
  check_limit(names_.texts.size(), kMaxNames, "different kernels");
  check_limit(streams_.texts.size(), kMaxNames, "streams");
  check_limit(gpus_.texts.size(), scenario::kMaxGpusPerNode, "GPUs");
  check_limit(names_.bytes + streams_.bytes, kMaxNameBytes.count(), "bytes of names");
}

std::vector<uint32_t> TraceBuilder::RankGpus() const {
  const auto is_before = [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;  // 2 comes before 10
  };
  std::vector<uint32_t> ranks;
  for (const std::string& gpu : gpus_.texts) {
    ranks.push_back(static_cast<uint32_t>(std::ranges::count_if(
        gpus_.texts, [&](const std::string& other) { return is_before(other, gpu); })));
  }
  return ranks;
}

// Indices are assigned in time order, so the result does not depend on the order of rows in the
// file.
Trace TraceBuilder::Finish(std::string_view hint) && {
  if (dispatches_.empty()) input_.RejectFile(fmt::format("the trace has no kernel; {}", hint));
  const std::vector<uint32_t> ranks = RankGpus();
  const Duration first = std::ranges::min(dispatches_, {}, &Dispatch::start).start;
  for (Dispatch& dispatch : dispatches_) {
    dispatch.gpu = ranks[dispatch.gpu];
    dispatch.start -= first;
    if (dispatch.start > kMaxTraceDuration) {
      input_.RejectFile("its kernels are more than a year apart, so some timestamp is wrong");
    }
  }
  std::sort(dispatches_.begin(), dispatches_.end(), [&](const Dispatch& a, const Dispatch& b) {
    if (a.gpu != b.gpu || a.start != b.start)
      return std::tie(a.gpu, a.start) < std::tie(b.gpu, b.start);
    return std::tie(a.time, streams_.texts[a.stream], names_.texts[a.kernel], a.workgroups,
                    a.graph) < std::tie(b.time, streams_.texts[b.stream], names_.texts[b.kernel],
                                        b.workgroups, b.graph);
  });

  Trace trace{.source = input_.name(), .gpu_count = static_cast<uint32_t>(ranks.size())};
  constexpr uint32_t kUnused = UINT32_MAX;
  std::vector<uint32_t> kernels(names_.texts.size(), kUnused);
  std::vector<std::map<uint32_t, uint32_t>> streams(trace.gpu_count);
  for (Dispatch& dispatch : dispatches_) {
    uint32_t& kernel = kernels[dispatch.kernel];
    if (kernel == kUnused) {
      kernel = static_cast<uint32_t>(trace.names.size());
      trace.names.push_back(std::move(names_.texts[dispatch.kernel]));
    }
    dispatch.kernel = kernel;
    auto& used = streams[dispatch.gpu];
    dispatch.stream = used.try_emplace(dispatch.stream, used.size()).first->second;
  }
  trace.dispatches = std::move(dispatches_);
  return trace;
}

}  // namespace quotarig::import
