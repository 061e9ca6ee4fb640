#include <fmt/core.h>

#include <algorithm>

#include "base/cu_list.h"
#include "harness/scenario/document/file_store.h"
#include "harness/scenario/loader/kubernetes/controllers.h"
#include "harness/scenario/loader/kubernetes/object_store.h"
#include "harness/scenario/loader/kubernetes/workloads.h"
#include "harness/scenario/loader/scenario_builder.h"
#include "harness/scenario/model/limits.h"

namespace quotarig::scenario {
namespace {

constexpr int64_t kPodCost = 4;  // fixed cost of a pod with its container and mask

std::vector<std::string> ReadCommand(const Table& table, const FileStore& files) {
  std::vector<std::string> command = table.GetStringList("command");
  if (command.empty() || command[0].empty()) table["command"].Reject("needs a program to run");
  if (command[0].find('/') != std::string::npos) {
    command[0] = files.ResolveHostPath(table.origin().source->name, command[0]);
  }
  return command;
}

Process ReadProcess(const Table& table, Instant start, ScenarioBuilder& builder) {
  Process process{.location = table.origin().location(),
                  .start = table.GetDuration("start"),
                  .env = table.GetStringMap("env")};
  if (table.Has("start")) CheckBeforeEnd(table["start"], start + process.start, builder);
  if (table.Has("command")) {
    if (table.id() == TableId::kProcess) table.CheckMutuallyExclusive("command", "steps");
    process.command = ReadCommand(table, builder.files);
  } else if (table.Has("steps")) {
    process.steps = ReadSteps(table["steps"], builder);
  } else {
    ThrowInputError(table.origin(), "a process needs either command or steps");
  }
  return process;
}

// `table` is a [[pod.container]], or a [[pod]] with one implicit container.
Container ReadContainer(const Table& table, Instant start, ScenarioBuilder& builder) {
  const bool is_container_table = table.id() == TableId::kContainer;
  return {.location = table.origin().location(),
          .name = is_container_table ? table.GetString("name") : "main",
          .init = is_container_table && table.GetBool("init"),
          .limits = ReadLimits(table.GetTable("limits"), builder),
          .env = table.GetStringMap("env"),
          .processes = ReadProcesses(table, start, builder)};
}

std::vector<Container> ReadContainers(const Table& pod, Instant start, ScenarioBuilder& builder) {
  if (!pod.Has("container")) return {ReadContainer(pod, start, builder)};
  pod.CheckMutuallyExclusive("container", "limits");
  pod.CheckMutuallyExclusive("container", "process");
  const StringMap env = pod.GetStringMap("env");
  SymbolTable names("container");
  std::vector<Container> containers;
  for (const Table& table : pod.GetTables("container")) {
    if (pod.Has("env"))
      builder.expansion_limit.Charge(table.origin(), ComputeCost(pod["env"].item()));
    containers.push_back(ReadContainer(table, start, builder));
    containers.back().env.insert(env.begin(), env.end());
    names.Add(containers.back().name, table.origin());
  }
  std::stable_partition(containers.begin(), containers.end(),
                        [](const Container& each) { return each.init; });
  if (containers.empty() || containers.back().init) {
    ThrowInputError(pod.origin(), "a pod needs a container that is not an init container");
  }
  return containers;
}

CuMask ReadForcedMask(const FieldValue& cus, const Pod& pod) {
  const CuMask mask = ReadCuList(cus);
  if (!RequestsGpu(pod)) {
    cus.Reject(R"(has no effect without "amd.com/gpu" = 1 or more)");
  }
  return mask;
}

Instant ReadStop(const Table& table, const Pod& pod) {
  const Instant stop = kStartTime + table.GetDuration("stop");
  if (stop <= pod.start) table["stop"].Reject("must be later than start");
  for (const Container& container : pod.containers) {
    for (const Process& process : container.processes) {
      if (pod.start + process.start < stop) continue;
      table["stop"].Reject(
          fmt::format("must be later than the start of process {}", Quote(process.name)));
    }
  }
  return stop;
}

int64_t ComputeMapCost(const StringMap& map) {
  int64_t cost = 0;
  for (const auto& [key, value] : map) cost += 1 + ComputeCost(key) + ComputeCost(value);
  return cost;
}

void CheckContainersExist(const Table& pod, const std::vector<Workload>& workloads) {
  SymbolTable known("container in the manifest");
  for (const Workload& workload : workloads) {
    for (const Container& each : workload.pod.containers) {
      known.Intern(each.name, workload.origin);
    }
  }
  SymbolTable seen("container");
  for (const Table& table : pod.GetTables("container")) {
    for (const char* key : {"init", "limits"}) {
      if (table.Has(key)) table[key].Reject("cannot be set here, because the manifest defines it");
    }
    if (!table.Has("name"))
      ThrowInputError(
          table.origin(),
          "[[pod.container]] needs the key \"name\", matching a container in the manifest");
    seen.Add(known[known.Resolve(table["name"])], table.origin());
  }
}

// Adds the scenario's processes and variables to a manifest's containers. Those of [[pod.process]]
// are added only if `runs_pod_processes`.
void FillContainers(const Table& pod, Instant start, bool runs_pod_processes,
                    std::vector<Container>& containers, ScenarioBuilder& builder) {
  const auto fill = [&](const Table& table, Container& container, bool runs_here) {
    for (auto& [name, value] : table.GetStringMap("env")) container.env[name] = std::move(value);
    if (runs_here) container.processes = ReadProcesses(table, start, builder);
  };
  const auto main = std::ranges::min_element(containers, {}, [](const Container& each) {
    return std::pair(each.init || each.sidecar, each.limits.gpus == 0);
  });
  const std::vector<Table> tables = pod.GetTables("container");
  for (Container& container : containers) {
    fill(pod, container, runs_pod_processes && &container == &*main);
    for (const Table& table : tables) {
      if (table.GetString("name") == container.name) fill(table, container, true);
    }
    builder.expansion_limit.Charge(pod.origin(), kPodCost + ComputeMapCost(container.env));
  }
}

// `charged_before` is ExpansionLimit::charged() from before this pod was read.
void AddReplicas(const Table& table, Workload workload, int64_t charged_before,
                 ScenarioBuilder& builder) {
  Pod& pod = workload.pod;
  pod.location = table.origin().location();
  pod.start = kStartTime + table.GetDuration("start");
  pod.compute = table.Has("compute") ? static_cast<ComputeMode>(table.GetChoiceIndex("compute"))
                                     : builder.compute;
  pod.smi = table.Has("smi") ? static_cast<SmiAccess>(table.GetChoiceIndex("smi")) : builder.smi;
  builder.expansion_limit.Charge(
      table.origin(), kPodCost + ComputeMapCost(pod.annotations) + std::ssize(pod.quota_limits));
  for (auto& [key, value] : table.GetStringMap("annotations"))
    pod.annotations[key] = std::move(value);
  if (table.Has("stop")) pod.stop = ReadStop(table, pod);
  ReadBinding(workload.origin, pod, builder);

  const int64_t instance_count = std::ssize(workload.instances);
  for (const Container& container : pod.containers) {
    AddProcessCount(table, std::ssize(container.processes) * (instance_count - 1), builder);
  }
  CheckLimit(table.origin(), std::ssize(builder.scenario.pods) + instance_count, kMaxPods, "pods");
  if (instance_count > 1) {
    builder.expansion_limit.Charge(
        table.Has("replicas") ? table["replicas"].origin() : workload.origin,
        (instance_count - 1) *
            (ComputeCost(table.item()) + builder.expansion_limit.charged() - charged_before));
  }
  for (PodInstance& instance : workload.instances) {
    Pod& added = builder.scenario.pods.emplace_back(pod);
    added.name = std::move(instance.name);
    if (instance.pinned_node && !pod.is_bound) {
      added.node = instance.pinned_node;
      added.is_pinned = true;
    }
    builder.pods.Add(added.name, workload.origin);
  }
}

void AddInlinePods(const Table& table, Instant start, const std::vector<QuotaLimit>& quota_limits,
                   ScenarioBuilder& builder) {
  if (!table.Has("name")) ThrowInputError(table.origin(), R"([[pod]] needs the key "name")");
  const int64_t charged_before = builder.expansion_limit.charged();
  const std::string name = table.GetString("name");
  Workload workload{
      table.origin(),
      {.containers = ReadContainers(table, start, builder), .quota_limits = quota_limits},
      {{name}}};
  if (table.Has("replicas"))
    workload.instances = MakeNumberedInstances(name, table.GetInteger("replicas"));
  if (table.Has("cus")) workload.pod.cus = ReadForcedMask(table["cus"], workload.pod);
  AddReplicas(table, std::move(workload), charged_before, builder);
}

void AddManifestPods(const Table& table, Instant start, std::vector<Workload> workloads,
                     ScenarioBuilder& builder) {
  table.CheckMutuallyExclusive("manifest", "limits");
  table.CheckMutuallyExclusive("container", "process");
  CheckContainersExist(table, workloads);
  const bool has_gpu_pod = std::ranges::any_of(workloads, RequestsGpu, &Workload::pod);
  const bool has_steps = std::ranges::any_of(
      table.GetTables("process"), [](const Table& process) { return process.Has("steps"); });
  for (Workload& workload : workloads) {
    // `steps` and `cus` are meant for the GPU pods of a manifest that has others too.
    const bool is_auxiliary = has_gpu_pod && !RequestsGpu(workload.pod);
    const int64_t charged_before = builder.expansion_limit.charged();
    FillContainers(table, start, !is_auxiliary || !has_steps, workload.pod.containers, builder);
    if (table.Has("cus") && !is_auxiliary)
      workload.pod.cus = ReadForcedMask(table["cus"], workload.pod);
    const std::string description = workload.description;
    RunWithErrorContext(description,
                        [&] { AddReplicas(table, std::move(workload), charged_before, builder); });
  }
}

}  // namespace

CuMask ReadCuList(const FieldValue& list) {
  const std::optional<CuMask> mask = ParseCuList(list.AsString());
  if (mask) return *mask;
  list.RejectExpecting(
      fmt::format("a list of CUs below {}, such as \"0-7,16\"", CuMask::kCapacity));
}

void AddProcessCount(const Table& table, int64_t additional_count, ScenarioBuilder& builder) {
  builder.process_count += additional_count;
  CheckLimit(table.origin(), builder.process_count, kMaxProcesses, "processes");
}

std::vector<Process> ReadProcesses(const Table& owner, Instant start, ScenarioBuilder& builder) {
  const std::vector<Table> tables = owner.GetTables("process");
  SymbolTable used_names("process");
  std::vector<Process> processes;
  for (size_t i = 0; i < tables.size(); ++i) {
    const Table& table = tables[i];
    Process process = ReadProcess(table, start, builder);
    const std::string base_name =
        table.Has("name") ? table.GetString("name") : MakeDefaultProcessName(i, tables.size());
    const std::vector<std::string> names =
        MakeReplicaNames(table, base_name, 0, builder.expansion_limit);
    AddProcessCount(table, std::ssize(names), builder);
    for (const std::string& name : names) {
      used_names.Add(name, table.origin());
      process.name = name;
      processes.push_back(process);
    }
  }
  return processes;
}

Limits ReadLimits(const Table& table, const ScenarioBuilder& builder) {
  Limits limits{.gpus = static_cast<int>(table.GetInteger("amd.com/gpu"))};
  const auto read_per_gpu_limit = [&](std::string_view key, bool counts_cus) -> std::optional<int> {
    if (!table.Has(key)) return std::nullopt;
    const auto amount = static_cast<int>(counts_cus ? table[key].AsInteger(1, CuMask::kCapacity)
                                                    : table.GetInteger(key));
    if (limits.gpus == 0) table[key].Reject(R"(has no effect without "amd.com/gpu" = 1 or more)");
    return amount == 0 ? std::nullopt : std::optional(amount);
  };
  limits.memory_mib = read_per_gpu_limit("amd.com/gpumem", false);
  limits.memory_percent = read_per_gpu_limit("amd.com/gpumem-percentage", false);
  limits.cores = read_per_gpu_limit("amd.com/gpucores", builder.scenario.cluster.counts_cus);
  return limits;
}

void ReadPods(std::span<const Table> tables, ScenarioBuilder& builder) {
  ManifestContents manifests = ReadManifests(tables, builder);
  for (size_t i = 0; i < tables.size(); ++i) {
    const Table& table = tables[i];
    const Instant start = kStartTime + table.GetDuration("start");
    if (table.Has("start")) CheckBeforeEnd(table["start"], start, builder);
    if (table.Has("manifest")) {
      AddManifestPods(table, start, std::move(manifests.workloads[i]), builder);
    } else {
      AddInlinePods(table, start, manifests.default_quota_limits, builder);
    }
  }
}

}  // namespace quotarig::scenario
