#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "harness/scenario/document/file_store.h"
#include "harness/scenario/document/paths.h"
#include "harness/scenario/loader/scenario_builder.h"
#include "harness/scenario/model/limits.h"
#include "harness/scenario/schema/profiles.h"
#include "sim/partition.h"

namespace quotarig::scenario {
namespace {

constexpr int kSlots = 10;  // what HAMi's device plugin registers
constexpr int kPackagesOnFirstNuma = 4;
constexpr int64_t kGpuCost = 4;

std::string ReadPartitionMode(const Table& table, std::string_view key,
                              const sim::DeviceProfile& profile,
                              const std::vector<std::string>& supported_modes,
                              const std::string& default_mode) {
  if (!table.Has(key)) return default_mode;
  if (supported_modes.empty())
    table[key].Reject(fmt::format("cannot be set: model {} has no partition modes", profile.name));
  std::string mode = table.GetKeywords(key);
  if (std::ranges::count(supported_modes, mode) == 0) {
    std::string list;
    for (const std::string& other : supported_modes) list += (list.empty() ? "" : ", ") + other;
    table[key].RejectExpecting(fmt::format("a mode that {} supports ({})", profile.name, list));
  }
  return mode;
}

Profile ReadModelProfile(const Table& table, FileStore& files) {
  const std::string model = table.GetString("model");
  if (!table.Has("model"))
    return files.ResolveProfile(model, [&] { return GetBundledProfile(model); });
  const bool is_file = ToLower(model).ends_with(".toml");
  return files.ResolveProfile(
      is_file ? ResolveRelativePath(table["model"].origin().source->name, model) : ToLower(model),
      [&] { return ReadProfile(table["model"], files); });
}

Profile ReadNodeProfile(const Table& table, FileStore& files) {
  Profile unpartitioned = ReadModelProfile(table, files);
  const std::string compute =
      ReadPartitionMode(table, "partition", *unpartitioned, unpartitioned->compute_partitions,
                        unpartitioned->compute_partition);
  const std::string memory =
      ReadPartitionMode(table, "memory_partition", *unpartitioned, unpartitioned->memory_partitions,
                        unpartitioned->memory_partition);
  if (compute == unpartitioned->compute_partition && memory == unpartitioned->memory_partition)
    return unpartitioned;
  if (sim::GetPartitionCount(*unpartitioned, compute) %
          sim::GetPartitionCount(*unpartitioned, memory) !=
      0) {
    table["memory_partition"].Reject(fmt::format(
        "{} has {} memory partitions, which does not divide the {} compute partitions of {}",
        memory, sim::GetPartitionCount(*unpartitioned, memory),
        sim::GetPartitionCount(*unpartitioned, compute), compute));
  }
  return std::make_shared<const sim::DeviceProfile>(
      sim::MakePartitionProfile(*unpartitioned, compute, memory));
}

// Leaves Gpu::id empty, because it depends on the node's name.
std::vector<Gpu> MakeGpusFromModel(const Table& table, FileStore& files) {
  const Profile profile = ReadNodeProfile(table, files);
  const int64_t count = table.GetInteger("gpus") * profile->partition_count;
  CheckLimit(table.origin(), count, kMaxGpusPerNode, "GPUs and partitions on one node");
  const int64_t hive_size =
      (table.Has("xgmi_hive") ? table.GetInteger("xgmi_hive") : profile->xgmi_hive) *
      profile->partition_count;
  std::vector<Gpu> gpus(count);
  for (int i = 0; i < count; ++i) {
    const int package = i / profile->partition_count;
    gpus[i] = {.model = profile->name,
               .type = profile->product,
               .index = i,
               .slots = kSlots,
               .memory_mib = static_cast<int>(profile->vram.whole_mib()),
               .cus = profile->cu_count,
               .numa = package < kPackagesOnFirstNuma ? 0 : 1,
               .cus_per_wgp = profile->cus_per_wgp,
               .pci = MakeDefaultPciAddress(package, i % profile->partition_count),
               .profile = profile};
    for (int peer = 0; peer < count; ++peer) {
      if (peer != i && peer / hive_size == i / hive_size) gpus[i].xgmi_peers |= uint64_t{1} << peer;
    }
  }
  return gpus;
}

// The partitions of a package are consecutive in `gpus`.
void ReadHipOrder(const FieldValue& value, std::vector<Gpu>& gpus) {
  std::vector<int> package_by_gpu;
  int package_count = 0;
  for (size_t i = 0; i < gpus.size(); ++i) {
    if (i == 0 || !gpus[i].pci.IsSamePackage(gpus[i - 1].pci)) ++package_count;
    package_by_gpu.push_back(package_count - 1);
  }
  std::vector<int64_t> order;
  for (const FieldValue& item : value.AsList()) {
    const int64_t package = item.AsInteger(0, std::max(package_count - 1, 0));
    if (std::ranges::count(order, package) > 0)
      value.Reject(fmt::format("lists GPU {} twice", package));
    order.push_back(package);
  }
  if (std::ssize(order) != package_count) {
    value.Reject(fmt::format("must list each of the node's {} GPUs", package_count));
  }
  for (size_t i = 0; i < gpus.size(); ++i) {
    gpus[i].hip_rank =
        static_cast<int>(std::ranges::find(order, package_by_gpu[i]) - order.begin());
  }
}

RocmVersion ReadRocmVersion(const FieldValue& value) {
  constexpr uint32_t kMinMajorVersion = 5;
  constexpr uint32_t kMaxMajorVersion = 7;
  const bool is_number = value.item().kind == DocumentNode::Kind::kNormalizedNumber;
  const std::string& text = is_number ? value.item().text : value.AsString();
  if (is_number && (text == "7.1" || text == "7.2")) {
    value.Reject(fmt::format("needs quotes, to distinguish \"{0}\" from \"{0}0\"", text));
  }
  const StringViews parts = Split(Trim(text), '.');
  uint32_t numbers[3] = {};
  bool is_valid = !parts.empty() && parts.size() <= std::size(numbers);
  for (size_t i = 0; is_valid && i < parts.size(); ++i) {
    const char* end = parts[i].data() + parts[i].size();
    const std::from_chars_result result = std::from_chars(parts[i].data(), end, numbers[i]);
    is_valid = result.ec == std::errc() && result.ptr == end;
  }
  if (!is_valid || numbers[0] < kMinMajorVersion || numbers[0] > kMaxMajorVersion ||
      numbers[1] > 99) {
    value.RejectExpecting(R"(a version of ROCm 5, 6 or 7, such as "6.3")");
  }
  return {numbers[0], numbers[1], numbers[2]};
}

}  // namespace

PciAddress MakeDefaultPciAddress(int package, int partition) {
  constexpr int kPackagesInDomain = 8;
  constexpr int kFirstBus = 5;
  constexpr int kBusesPerPackage = 32;
  return {.domain = static_cast<uint32_t>(package / kPackagesInDomain),
          .bus = static_cast<uint32_t>(kFirstBus + package % kPackagesInDomain * kBusesPerPackage),
          .function = static_cast<uint32_t>(partition)};
}

void ReadNode(const Table& table, size_t table_index, ScenarioBuilder& builder) {
  // `replicas` is excluded because replicas would have duplicate GPU ids.
  for (const char* key :
       {"model", "gpus", "partition", "memory_partition", "xgmi_hive", "replicas"}) {
    table.CheckMutuallyExclusive("register", key);
  }
  const bool registered = table.Has("register");
  const int64_t charged_before = builder.expansion_limit.charged();
  Node node{.location = table.origin().location(),
            .name = table.Has("name") ? table.GetString("name") : fmt::format("n{}", table_index),
            .gpus = registered ? ReadNodeAnnotation(table["register"], builder.files)
                               : MakeGpusFromModel(table, builder.files),
            .overcommit = table.GetNumber("overcommit"),
            .daemons = ReadProcesses(table, kStartTime, builder)};
  if (table.Has("hip_order")) ReadHipOrder(table["hip_order"], node.gpus);
  if (table.Has("rocm")) node.rocm = ReadRocmVersion(table["rocm"]);
  builder.expansion_limit.Charge(table.origin(),
                                 std::ssize(node.gpus) * (kGpuCost + ComputeCost(node.name)));

  const std::vector<std::string> names =
      MakeReplicaNames(table, node.name, builder.expansion_limit.charged() - charged_before,
                       builder.expansion_limit);
  CheckLimit(table.origin(), std::ssize(builder.scenario.nodes) + std::ssize(names), kMaxNodes,
             "nodes");
  AddProcessCount(table, std::ssize(node.daemons) * (std::ssize(names) - 1), builder);
  for (const std::string& name : names) {
    const int index = builder.nodes.Add(name, table.origin());
    node.name = name;
    for (int i = 0; i < std::ssize(node.gpus); ++i) {
      Gpu& gpu = node.gpus[i];
      if (!registered) gpu.id = fmt::format("{}-gpu{}", name, gpu.index);
      builder.gpus.Add(gpu.id, table.origin());
      builder.gpu_ids.push_back({index, i});
    }
    builder.scenario.nodes.push_back(node);
  }
}

}  // namespace quotarig::scenario
