#include "harness/results/report/failure.h"

#include <algorithm>

#include "harness/results/evaluation/units.h"

namespace quotarig::report {

std::vector<std::string> FormatCheckDetails(const results::Check& check) {
  std::vector<std::string> lines;
  if (!check.expected.empty()) lines.push_back("expected: " + check.expected);
  if (check.value) {
    const scenario::Unit unit =
        check.metric ? GetInfo(*check.metric).unit : scenario::Unit::kNumber;
    lines.push_back("actual:   " + results::FormatQuoted(*check.value, unit));
  } else if (check.metric) {
    lines.emplace_back("actual:   undefined");
  }
  if (!check.message.empty()) lines.push_back(check.message);
  return lines;
}

ProcessOutputIndex::ProcessOutputIndex(const results::Result& result) {
  constexpr size_t kMaxProcessesPerPod = 3;
  for (const results::Process& daemon : result.daemons) {
    if (!daemon.output.empty()) by_address_[daemon.address] = &daemon;
  }
  for (const results::Pod& pod : result.pods) {
    std::vector<const results::Process*> writers;
    for (const results::Process& process : pod.processes) {
      if (!process.output.empty()) writers.push_back(by_address_[process.address] = &process);
    }
    std::stable_partition(writers.begin(), writers.end(), [](const results::Process* writer) {
      return writer->exit_code.value_or(0) != 0;
    });
    writers.resize(std::min(writers.size(), kMaxProcessesPerPod));
    by_pod_[pod.name] = std::move(writers);
  }
}

std::vector<const results::Process*> ProcessOutputIndex::FindProcesses(
    const results::Check& check) const {
  if (const auto it = by_address_.find(check.subject); it != by_address_.end()) return {it->second};
  if (const auto it = by_pod_.find(check.pod); it != by_pod_.end()) return it->second;
  return {};
}

}  // namespace quotarig::report
