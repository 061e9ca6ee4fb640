// The keys of [[node]], [[node.process]] and [[event]].
#include "harness/scenario/model/limits.h"
#include "harness/scenario/schema/key_builder.h"
#include "harness/scenario/schema/profiles.h"
#include "sim/partition.h"

namespace quotarig::scenario {

void AddNodeSpecs(std::vector<TableSpec>& tables) {
  static const std::string kModelHelp = [] {
    std::string help = "The kind of GPU: ";
    for (const std::string_view name : ListBundledProfiles())
      help.append("`").append(name) += "`, ";
    return help + "or a profile of your own, as a `.toml` file relative to this one.";
  }();
  tables.push_back(
      {TableId::kNode,
       "node",
       "[[node]]",
       "A machine. Its GPUs, or their partitions, are `NAME-gpu0`, `NAME-gpu1` and so on in the "
       "order of their PCI addresses, each with 10 slots. The first four packages are on NUMA node "
       "0 and the rest on 1.",
       {KeyBuilder("name", kName, "Default: `n0`, `n1` and so on."),
        KeyBuilder("model", kString, kModelHelp).Default("mi300x"),
        KeyBuilder("gpus", kInteger, "The number of GPUs, before partitioning.")
            .Range(0, kMaxGpusPerNode)
            .Default("1"),
        KeyBuilder(
            "partition", kChoice,
            "The compute partition mode: each GPU appears as one, two, three or four devices, or "
            "as one per XCD. Default: `SPX`.")
            .Choices({sim::kComputePartitions.begin(), sim::kComputePartitions.end()}),
        KeyBuilder("memory_partition", kChoice,
                   "Divides each GPU's memory and bandwidth among its partitions. Default: `NPS1`.")
            .Choices({sim::kMemoryPartitions.begin(), sim::kMemoryPartitions.end()}),
        KeyBuilder("xgmi_hive", kInteger,
                   "The number of GPUs in each xGMI hive; 1 for no xGMI. Default: the value in the "
                   "model's "
                   "profile.")
            .Range(1, kMaxGpusPerNode),
        KeyBuilder(
            "register", kString,
            "A real node's `hami.io/node-amd-register` annotation, in place of the five keys "
            "above. A device without `health` is unhealthy. Its model is the one whose name occurs "
            "in its `type`."),
        KeyBuilder(
            "hip_order", kIntegerList,
            "The GPU indices in the order in which the driver, and so HIP, enumerates them. SMI "
            "lists "
            "them in ascending order.")
            .Range(0, kMaxGpusPerNode - 1),
        KeyBuilder(
            "rocm", kString,
            "The version of ROCm, such as `\"6.3\"` or `\"7.13\"`. By default each library behaves "
            "as "
            "the release of its soname, and `libamdhip64.so` is 6.3."),
        KeyBuilder("overcommit", kNumber,
                   "Allocations may total this multiple of each GPU's capacity.")
            .Range(1, 1000)
            .DefaultFrom(Node().overcommit),
        MakeReplicasKey(1),
        KeyBuilder("process", kTables, "Daemons.").ChildTable(TableId::kDaemon)}});
  tables.push_back({TableId::kDaemon,
                    "daemon",
                    "[[node.process]]",
                    "A daemon, which sees the whole node.",
                    {MakeProcessNameKey(), MakeCommandKey().Required(),
                     KeyBuilder("start", kDuration, "When it starts.").Default("0s"),
                     KeyBuilder("env", kStringMap, "Environment variables.")}});
}

void AddEventSpec(std::vector<TableSpec>& tables) {
  tables.push_back(
      {TableId::kEvent,
       "event",
       "[[event]]",
       "An injected fault: one of `kill`, `pause`, `delay`, `hang` and `fail`, "
       "which take an address, or of `lose`, `reset`, `ecc` and `throttle`, which take a GPU's id "
       "or a pattern "
       "and affect every partition of its package. An event that has no effect fails the scenario.",
       {KeyBuilder("at", kDuration, "When it happens.").Required(),
        KeyBuilder(
            "kill", kString,
            "These processes get `SIGKILL`. With `call`, they and their descendants get it when "
            "they reach `instruction`."),
        KeyBuilder(
            "pause", kString,
            "These processes are suspended for the duration `for`. With `call`, only the thread "
            "that reaches "
            "`instruction`."),
        KeyBuilder(
            "delay", kString,
            "In these processes, calls to the GPU's driver and most system calls take up to `by` "
            "longer, drawn from the seed."),
        KeyBuilder(
            "hang", kString,
            "In each of these processes, the kernel that is running, or else the next, never "
            "ends."),
        KeyBuilder("fail", kString, "In each of these processes, one invocation of `call` fails."),
        KeyBuilder("lose", kString, "The GPU is permanently removed from the PCI bus."),
        KeyBuilder(
            "reset", kString,
            "The GPU is reset. Its work is dropped, and only new processes can use it again."),
        KeyBuilder(
            "ecc", kString,
            "The GPU has a memory error. Unless `correctable`, it is unusable until a `reset`."),
        KeyBuilder("throttle", kString, "The GPU's clock is limited to `clock_mhz`."),
        KeyBuilder(
            "call", kString,
            "With `fail`: a function of HIP, HSA, rocm_smi or amd_smi. With `kill` or `pause`: "
            "the function of a `call` step."),
        KeyBuilder("nth", kInteger,
                   "With `call`: which invocation, counted from `at` across the process and its "
                   "descendants.")
            .Positive()
            .Default("1"),
        KeyBuilder(
            "instruction", kInteger,
            "With `kill` or `pause`: the event occurs just before this one of [the interposer's "
            "instructions](../guides/explore.md#instructions) "
            "in that call, or when the call returns if it has fewer.")
            .Range(1, 10'000'000)
            .Default("1"),
        KeyBuilder("by", kDuration, "With `delay`: the maximum delay per call.").Positive(),
        KeyBuilder("status", kMetricValue,
                   "With `fail`: a HIP status by name, or any status by number. Default: the "
                   "library's generic error."),
        KeyBuilder("correctable", kBoolean, "With `ecc`: the error is only counted.")
            .DefaultFrom(Event().correctable),
        KeyBuilder("clock_mhz", kInteger, "With `throttle`: the maximum clock in MHz.")
            .Range(1, 100'000),
        KeyBuilder("for", kDuration,
                   "The duration of a `reset` (default: 1 s), a `throttle` or `delay` (default: "
                   "unlimited), "
                   "or a "
                   "`pause`.")
            .Positive()}});
}

}  // namespace quotarig::scenario
