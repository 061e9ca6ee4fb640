// Converts the flags of `quotarig exec` to a scenario document, so that they are parsed like
// scenario keys.
#include <fmt/core.h>

#include <algorithm>

#include "harness/scenario/document/paths.h"
#include "harness/scenario/loader/includes.h"
#include "harness/scenario/loader/loader.h"
#include "harness/scenario/loader/scenario_builder.h"
#include "harness/scenario/model/limits.h"

namespace quotarig::scenario {
namespace {

void SetFromFlag(DocumentNode& table, const char* key, const char* flag,
                 const std::optional<std::string>& text) {
  if (text)
    table.children.push_back({Origin::FromName(flag), DocumentNode::Kind::kString, key, *text});
}

DocumentNode MakeTableList(const char* key, const DocumentNode& table) {
  return {table.origin, DocumentNode::Kind::kList, key, "", {table}};
}

DocumentNode LoadConfig(const std::string& path, FileStore& files) {
  DocumentNode root = LoadToml(path, files);
  CheckFormat(root);
  const Table table(root, TableId::kScenario);
  for (const char* key : {"pod", "event", "expect", "matrix", "duration"}) {
    if (!table.Has(key)) continue;
    table[key].Reject(
        "is not allowed in a --config file, which may only define kernels, [cluster] and a node");
  }
  return root;
}

DocumentNode MakePod(const ExecRequest& request, const Origin& origin) {
  DocumentNode limits{origin, DocumentNode::Kind::kTable, "limits"};
  SetFromFlag(limits, "amd.com/gpu", "--gpus", std::to_string(request.gpus));
  SetFromFlag(limits, "amd.com/gpumem", "--gpumem", request.gpumem);
  SetFromFlag(limits, "amd.com/gpucores", "--gpucores", request.gpucores);
  DocumentNode pod{.origin = origin, .children = {limits}};
  SetFromFlag(pod, "name", "exec", "exec");
  SetFromFlag(pod, "compute", "--compute", request.compute);
  return pod;
}

void CheckPodFitsNode(const Scenario& scenario) {
  if (scenario.nodes.size() > 1) {
    ThrowInputError(Origin::FromName("--config"),
                    fmt::format("exec supports only one node, but a second is defined at {}",
                                ToString(scenario.nodes[1].location)));
  }
  const Node& node = scenario.nodes[0];
  const Limits& limits = scenario.pods[0].containers[0].limits;
  if (limits.gpus > std::ssize(node.gpus)) {
    ThrowInputError(Origin::FromName("--gpus"),
                    fmt::format("the node at {} has only {} GPU(s)", ToString(node.location),
                                node.gpus.size()));
  }
  const int max_memory_mib = std::ranges::max_element(node.gpus, {}, &Gpu::memory_mib)->memory_mib;
  if (limits.memory_mib.value_or(0) > max_memory_mib * node.overcommit) {
    ThrowInputError(Origin::FromName("--gpumem"),
                    fmt::format("the GPU has only {} MiB", max_memory_mib));
  }
}

}  // namespace

Scenario ReadExecScenario(const ExecRequest& request, FileStore& files) {
  const Origin origin = Origin::FromName("exec");
  if (request.command.empty()) ThrowInputError(origin, "missing the program to run after --");
  if (request.gpus < 1 || request.gpus > kMaxGpusPerNode) {
    ThrowInputError(Origin::FromName("--gpus"),
                    fmt::format("must be from 1 to {}, not {}", kMaxGpusPerNode, request.gpus));
  }
  const DocumentNode config =
      request.config ? LoadConfig(*request.config, files) : DocumentNode{origin};
  ExpansionLimit expansion_limit;
  IncludeResolver includes(files);
  std::vector<const DocumentNode*> parts = includes.Collect(config, nullptr, expansion_limit);

  DocumentNode root = config;
  root.children.push_back(MakeTableList("pod", MakePod(request, origin)));
  if (std::ranges::none_of(
          parts, [](const DocumentNode* part) { return part->Find("node") != nullptr; })) {
    DocumentNode node{origin};
    SetFromFlag(node, "model", "--model", request.model);
    SetFromFlag(node, "gpus", "--gpus", std::to_string(request.gpus));
    root.children.push_back(MakeTableList("node", node));
  } else if (request.model) {
    ThrowInputError(Origin::FromName("--model"),
                    "cannot be combined with a --config file that defines a [[node]]");
  }
  parts.back() = &root;

  Scenario scenario = BuildScenario(parts, files, expansion_limit);
  CheckPodFitsNode(scenario);
  scenario.name = "exec";
  scenario.file = request.config.value_or("");
  scenario.directory = ToAbsolutePath(".");
  scenario.pods[0].containers[0].processes.push_back(
      {.location = origin.location(), .name = "main", .command = request.command});
  return scenario;
}

}  // namespace quotarig::scenario
