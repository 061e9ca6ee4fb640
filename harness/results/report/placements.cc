#include "harness/results/report/placements.h"

#include <vector>

#include "base/cu_list.h"
#include "harness/results/report/layout.h"

namespace quotarig::report {
namespace {

std::string FormatPending(const run_log::Pod& pod) {
  std::string text = "Pending";
  if (pod.scheduling_failures.empty()) return text;
  std::string_view separator = ": ";
  for (const std::string& reason : pod.scheduling_failures.back().reasons) {
    text.append(separator).append(reason);
    separator = ", ";
  }
  const std::string& cause = pod.scheduling_failures.back().admission_error;
  return cause.empty() ? text : text + " (" + cause + ")";
}

}  // namespace

std::string FormatPlacements(const scenario::Scenario& scenario, const run_log::RunLog& log,
                             bool use_color) {
  std::vector<Row> rows(1);
  for (const char* heading : {"pod", "container", "node", "GPU", "MiB", "CUs"}) {
    rows[0].push_back({heading, Color::kBold});
  }
  for (size_t i = 0; i < scenario.pods.size(); ++i) {
    const scenario::Pod& spec = scenario.pods[i];
    const run_log::Pod& pod = log.pods[i];
    if (!pod.node) {
      rows.push_back({{spec.name}, {FormatPending(pod), Color::kYellow}});
      continue;
    }
    const scenario::Node& node = scenario.nodes[*pod.node];
    if (pod.allocations.empty()) {
      rows.push_back({{spec.name}, {"-"}, {node.name}, {"-"}, {"-"}, {"-"}});
    }
    for (const run_log::Allocation& allocation : pod.allocations) {
      rows.push_back({{spec.name},
                      {spec.containers[allocation.container].name},
                      {node.name},
                      {node.gpus[allocation.gpu.gpu].id},
                      {std::to_string(allocation.memory_mib)},
                      {allocation.cu_mask.empty() ? "-" : FormatCuList(allocation.cu_mask)}});
    }
  }
  return Colorize(scenario.name, Color::kBold, use_color) + "\n" + FormatTable(rows, use_color);
}

}  // namespace quotarig::report
