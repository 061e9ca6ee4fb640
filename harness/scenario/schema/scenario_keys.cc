#include "harness/scenario/schema/scenario_keys.h"

#include "harness/scenario/model/limits.h"
#include "harness/scenario/model/scenario.h"
#include "harness/scenario/schema/key_builder.h"
#include "interposer/scheduler/reasons.h"

namespace quotarig::scenario {
namespace {

KeyBuilder MakeFormatKey(const char* help) {
  return KeyBuilder("format", kInteger, help).Range(kFormatVersion, kFormatVersion).Required();
}

KeyBuilder MakeComputeKey(std::string_view help) {
  return KeyBuilder("compute", kChoice, help)
      .Choices({std::begin(kComputeModeNames), std::end(kComputeModeNames)});
}

KeyBuilder MakeLimitsKey() {
  return KeyBuilder("limits", kTable, "The resource limits that the container requests from HAMi.")
      .ChildTable(TableId::kLimits);
}

KeyBuilder MakeSmiKey(std::string_view help) {
  return KeyBuilder("smi", kChoice, help).Choices({"working", "failing", "stuck"});
}

TableSpec MakeTopLevelSpec() {
  return {
      TableId::kScenario,
      "scenario",
      "the top level",
      "A scenario: GPUs, the pods that share them, and the checks that must pass.",
      {MakeFormatKey("The version of the scenario format. Optional in an included file."),
       KeyBuilder("description", kString, "What the scenario shows."),
       KeyBuilder("tags", kStringList, "Labels to select scenarios by."),
       KeyBuilder("duration", kDuration,
                  "The maximum run time. Pods that are still running then are stopped.")
           .Positive(),
       KeyBuilder(
           "include", kStringList,
           "Files, relative to this one, whose kernels, sequences and nodes are added. Each is "
           "read once. The pods and nodes of an included file that has pods are ignored."),
       KeyBuilder("matrix", kMatrix,
                  "Lists of values. Each combination is a separate scenario, in which `${name}` is "
                  "replaced "
                  "by the value."),
       KeyBuilder("cluster", kTable, "How pods are placed and limited.")
           .ChildTable(TableId::kCluster),
       KeyBuilder("node", kTables,
                  "The cluster's nodes. Default: one node, `n0`, with one `mi300x`.")
           .ChildTable(TableId::kNode),
       KeyBuilder("kernel", kNamedTables, "The kernels, by name.").ChildTable(TableId::kKernel),
       KeyBuilder("sequence", kNamedTables, "Lists of steps for `play`, by name.")
           .ChildTable(TableId::kSequence),
       KeyBuilder("pod", kTables, "The pods. A scenario needs at least one.")
           .ChildTable(TableId::kPod),
       KeyBuilder("event", kTables, "Faults to inject into processes and GPUs.")
           .ChildTable(TableId::kEvent),
       KeyBuilder("expect", kTables, "The checks.").ChildTable(TableId::kExpect)}};
}

void AddClusterSpec(std::vector<TableSpec>& tables) {
  tables.push_back(
      {TableId::kCluster,
       "cluster",
       "[cluster]",
       "A pod's `hami.io/node-scheduler-policy` and `hami.io/gpu-scheduler-policy` annotations "
       "override the policies.",
       {KeyBuilder(
            "node_policy", kChoice,
            "`binpack` prefers the most allocated node that fits, `spread` the least allocated.")
            .Choices({"binpack", "spread"})
            .DefaultFrom(Cluster().node_policy),
        KeyBuilder("gpu_policy", kChoiceList,
                   "Orders a node's GPUs as HAMi does. With `mutex` a pod takes only idle GPUs.")
            .Choices({"binpack", "spread", "numa", "mutex", "topology-aware"})
            .DefaultFrom(Cluster().gpu_policy),
        KeyBuilder(
            "cu_policy", kChoice,
            "Which CUs a container gets: `hami` takes the lowest-numbered free CUs, and `balanced` "
            "those with the highest throughput that cannot overlap another container's.")
            .Choices({"hami", "balanced"})
            .DefaultFrom(Cluster().cu_policy),
        KeyBuilder(
            "gpucores_unit", kChoice,
            "What `amd.com/gpucores` counts. With `cus`, as in HAMi's first proposal, the mask is "
            "set by `ROC_GLOBAL_CU_MASK`.")
            .Choices({"percent", "cus"})
            .Default("percent"),
        KeyBuilder("gpumem_quota", kMebibytes,
                   "A ResourceQuota on `amd.com/gpumem`, for all pods."),
        KeyBuilder(
            "gpucores_quota", kInteger,
            "A ResourceQuota on `amd.com/gpucores`, for all pods. As in HAMi, a scheduled pod is "
            "charged its CU count.")
            .Range(0, kMaxInt),
        MakeComputeKey(
            "How `amd.com/gpucores` is enforced: by a CU mask, by a limiter of GPU time, or "
            "not at all.")
            .DefaultFrom(Pod().compute),
        MakeSmiKey(
            "How the SMI libraries behave in a pod: they work, fail to initialize, or (`stuck`) "
            "always report 0 % "
            "busy. Users of unprivileged containers report all three.")
            .DefaultFrom(Pod().smi),
        KeyBuilder(
            "sleep_overshoot", kDuration,
            "The mean extra delay of sleeps and timeouts in virtual time. Each is 0.5 to 1.5 times "
            "this, drawn from the seed. Default: none, except under `bench`, which uses "
            "Linux's timer slack of `50us`.")}});
}

void AddPodSpecs(std::vector<TableSpec>& tables) {
  tables.push_back(
      {TableId::kPod,
       "pod",
       "[[pod]]",
       "A pod that does not fit stays `Pending` until resources are free. A pod with no process "
       "only "
       "holds its allocation. `limits` and `process` are shorthand for one container, `main`.",
       {KeyBuilder("name", kName,
                   "Its name in addresses and results. Optional with `manifest`, where it "
                   "selects one of several objects, or renames the only one."),
        KeyBuilder(
            "manifest", kString,
            "A Kubernetes YAML file, relative to this one, whose Pods and controllers give the "
            "names, annotations, containers and limits."),
        MakeReplicasKey(0), KeyBuilder("start", kDuration, "When it is created.").Default("0s"),
        KeyBuilder("stop", kDuration, "When it is deleted."), MakeLimitsKey(),
        MakeComputeKey("Overrides the cluster's `compute`."),
        MakeSmiKey("Overrides the cluster's `smi`."),
        KeyBuilder(
            "cus", kString,
            "Forces this CU mask, such as `\"0-7,16\"`, on each of its GPUs, without validation."),
        KeyBuilder("annotations", kStringMap,
                   "Kubernetes annotations, such as `amd.com/use-gpu-uuid`."),
        KeyBuilder("env", kStringMap, "Environment variables for all its containers."),
        KeyBuilder("process", kTables, "The processes of its one container.")
            .ChildTable(TableId::kProcess),
        KeyBuilder("container", kTables, "Its containers, in place of `limits` and `process`.")
            .ChildTable(TableId::kContainer)}});
  tables.push_back(
      {TableId::kContainer,
       "container",
       "[[pod.container]]",
       "The processes of a container share its limits.",
       {KeyBuilder("name", kName, "Its name in addresses and results.").Default("main"),
        KeyBuilder("init", kBoolean, "Init containers run one after another, before the rest.")
            .DefaultFrom(Container().init),
        MakeLimitsKey(),
        KeyBuilder("env", kStringMap, "Environment variables, which override the pod's."),
        KeyBuilder("process", kTables, "Its processes.").ChildTable(TableId::kProcess)}});
  tables.push_back(
      {TableId::kLimits,
       "limits",
       "limits",
       "Other Kubernetes resources, such as `cpu` and `memory`, are ignored, unless the name "
       "contains "
       "`amd` or `gpu`.",
       {KeyBuilder("amd.com/gpu", kInteger,
                   "The number of GPUs, all on one node. The other limits require it.")
            .Range(0, kMaxInt)
            .DefaultFrom(Limits().gpus),
        KeyBuilder("amd.com/gpumem", kMebibytes, "Memory on each GPU. If omitted or 0, all of it."),
        KeyBuilder("amd.com/gpumem-percentage", kInteger,
                   "Memory as a percentage of each GPU's, unless `amd.com/gpumem` is above 0.")
            .Range(0, 100),
        KeyBuilder(
            "amd.com/gpucores", kPercent,
            "The percentage of each GPU's compute, or a CU count if `gpucores_unit` is `cus`. If "
            "omitted, "
            "all of it.")}});
  tables.push_back(
      {TableId::kProcess,
       "process",
       "[[pod.process]]",
       "A process has either `command` or `steps`. In a container it is "
       "`[[pod.container.process]]`.",
       {MakeProcessNameKey(), MakeReplicasKey(1),
        KeyBuilder("start", kDuration, "The delay from its container's start to its own.")
            .Default("0s"),
        KeyBuilder("env", kStringMap, "Environment variables, which override the container's."),
        MakeCommandKey(),
        KeyBuilder("steps", kSteps,
                   "The steps that the built-in workload program executes through HIP.")}});
}

void AddExpectSpecs(std::vector<TableSpec>& tables) {
  tables.push_back(
      {TableId::kExpect,
       "expect",
       "[[expect]]",
       "A check of one metric, evaluated for each subject that matches. It needs a subject (`pod`, "
       "`gpu`, both, or `node`) and a condition (`min`, `max`, both, `equals` or `contains`).",
       {KeyBuilder("pod", kString, "The address of a pod, a container or a process."),
        KeyBuilder("gpu", kString,
                   "A GPU's id, or a pattern. With `pod`, that pod's usage of the GPU."),
        KeyBuilder("node", kString, "A node's name, or a pattern."),
        KeyBuilder("metric", kChoice, "What is measured.").Choices(ListNames(kMetrics)).Required(),
        KeyBuilder("sequence", kName, "Counts only the requests of this sequence."),
        KeyBuilder("at", kDuration, "The time at which to sample the metric."),
        KeyBuilder("from", kDuration, "The start of the interval to measure."),
        KeyBuilder("to", kDuration, "The end of the interval to measure."),
        KeyBuilder("window", kDuration,
                   "The check must hold in every window of this length in the interval.")
            .Positive(),
        KeyBuilder("min", kMetricValue, "The minimum value that passes."),
        KeyBuilder("max", kMetricValue, "The maximum value that passes."),
        KeyBuilder("equals", kMetricValue, "The exact value that passes."),
        KeyBuilder("contains", kString,
                   "A substring of a text metric, or an element of a list metric."),
        KeyBuilder("hardware", kTable, "Wider bounds for real GPUs.")
            .ChildTable(TableId::kHardware)}});
  tables.push_back(
      {TableId::kHardware,
       "hardware",
       "hardware",
       "Replaces `min`, `max` and `equals` on the `hardware` and `cpu` backends.",
       {KeyBuilder("min", kMetricValue, "The minimum value that passes on those backends."),
        KeyBuilder("max", kMetricValue, "The maximum value that passes on those backends.")}});
}

void AddKnownFailureSpecs(std::vector<TableSpec>& tables) {
  tables.push_back(
      {TableId::kKnownFailures,
       "known_failures",
       "a known-failures file",
       "The file of `--known-failures` lists checks that are known to fail.",
       {MakeFormatKey("The version of this format."),
        KeyBuilder("failure", kTables, "The known failures.").ChildTable(TableId::kFailure)}});
  tables.push_back(
      {TableId::kFailure,
       "failure",
       "[[failure]]",
       "A matching check is reported as `xfailed` if it fails, and as `xpassed` if it passes.",
       {KeyBuilder(
            "scenario", kString,
            "A scenario's name, or a pattern. A file's name also matches each cell of its matrix.")
            .Required(),
        KeyBuilder("check", kString,
                   "A check's name, or a pattern. The scenario's other checks must still pass.")
            .DefaultFrom(KnownFailure().check),
        KeyBuilder("reason", kString, "Why it fails, for the report.").Required()}});
}

}  // namespace

KeyBuilder MakeReplicasKey(int64_t min_value) {
  return KeyBuilder("replicas", kInteger,
                    "Creates this many copies, named `NAME-0`, `NAME-1` and so on.")
      .Range(min_value, kMaxReplicas);
}

KeyBuilder MakeCommandKey() {
  return {
      "command", kStringList,
      "A dynamically linked program and its arguments; no shell is involved. A program path with "
      "a `/` is relative to this file, and any other is looked up in `PATH`."};
}

KeyBuilder MakeProcessNameKey() {
  return {"name", kName, "Default: `main` for an only process, otherwise `p0`, `p1` and so on."};
}

const KeySpec* TableSpec::Find(std::string_view key) const {
  for (const KeySpec& spec : keys) {
    if (spec.name == key) return &spec;
  }
  return nullptr;
}

std::span<const TableSpec> GetTableSpecs() {
  static const std::vector<TableSpec> kTables = [] {
    std::vector<TableSpec> tables = {MakeTopLevelSpec()};
    for (auto* add_specs : {AddClusterSpec, AddNodeSpecs, AddKernelSpecs, AddPodSpecs, AddEventSpec,
                            AddExpectSpecs, AddStepSpecs, AddKnownFailureSpecs}) {
      add_specs(tables);
    }
    return tables;
  }();
  return kTables;
}

std::span<const TableSpec> GetStepSpecs() {
  return {&GetTableSpec(TableId::kCall), &GetTableSpec(TableId::kPlay) + 1};
}

const TableSpec& GetTableSpec(TableId id) { return GetTableSpecs()[static_cast<size_t>(id)]; }

bool IsForeignResource(std::string_view key) {
  if (key == "cpu" || key == "memory" || key == "ephemeral-storage") return true;
  const std::string lower = ToLower(key);
  if (lower.find("amd") != std::string::npos || lower.find("gpu") != std::string::npos)
    return false;
  return key.starts_with("hugepages-") || key.find('/') != std::string_view::npos;
}

const StringViews& GetPhaseNames() {
  static const StringViews kNames(kPhaseNames.begin(), kPhaseNames.end());
  return kNames;
}

const StringViews& GetReasonNames() {
  static const StringViews kNames(scheduler::kReasonNames.begin(), scheduler::kReasonNames.end());
  return kNames;
}

}  // namespace quotarig::scenario
