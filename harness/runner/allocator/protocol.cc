#include "harness/runner/allocator/protocol.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/cu_list.h"
#include "harness/runner/allocator/requests.h"
#include "harness/support/json/value.h"
#include "harness/support/json/writer.h"

namespace quotarig::allocator {
namespace {

constexpr int kProtocolVersion = 1;

void WriteDevice(const scenario::Node& node, const scenario::Gpu& gpu, bool has_fault,
                 JsonWriter& json) {
  const scheduler::Geometry geometry = GetGeometry(gpu);
  std::vector<std::string_view> peers;
  for (size_t peer = 0; peer < node.gpus.size(); ++peer) {
    if (((gpu.xgmi_peers >> peer) & 1) != 0) peers.push_back(node.gpus[peer].id);
  }
  json.WriteMember("cus", gpu.cus);
  json.WriteMember("cus_per_wgp", geometry.cus_per_wgp);
  json.WriteMember("engines_per_xcd", geometry.engines_per_xcd);
  json.WriteMember("healthy", gpu.healthy && !has_fault);
  json.WriteMember("id", gpu.id);
  json.WriteMember("index", gpu.index);
  json.WriteMember("memory_mib", gpu.memory_mib);
  json.WriteMember("numa", gpu.numa);
  json.WriteMember("slots", gpu.slots);
  json.WriteMember("type", gpu.type);
  json.WriteMember("xcds", geometry.xcds);
  json.WriteMember("xgmi_peers", peers);
}

void WriteNodes(const scenario::Scenario& scenario, const ClusterState& state, JsonWriter& json) {
  json.WriteObjects(scenario.nodes, [&](const scenario::Node& node) {
    json.WriteKey("devices").WriteObjects(node.gpus, [&](const scenario::Gpu& gpu) {
      const scenario::GpuId id{static_cast<int>(&node - scenario.nodes.data()),
                               static_cast<int>(&gpu - node.gpus.data())};
      WriteDevice(node, gpu, state.unhealthy.contains(id), json);
    });
    json.WriteMember("name", node.name);
    json.WriteMember("overcommit", node.overcommit);
  });
}

// Writes one object for each GPU of each container that holds an allocation.
void WriteAllocations(const scenario::Scenario& scenario, const scenario::Pod& pod,
                      const PlacedPod& placed_pod, JsonWriter& json) {
  const scenario::Node& node = scenario.nodes[placed_pod.placement.node];
  for (size_t i = 0; i < pod.containers.size(); ++i) {
    if (pod.containers[i].init && placed_pod.init_finished) continue;
    for (const scheduler::Slice& slice : placed_pod.placement.slices[i]) {
      json.WriteObject([&] {
        json.WriteMember("container", pod.containers[i].name);
        json.WriteMember("cu_list", FormatCuList(slice.mask));
        json.WriteMember("cus", slice.cus);
        json.WriteMember("id", node.gpus[slice.device].id);
        json.WriteMember("init", pod.containers[i].init);
        json.WriteMember("memory_mib", slice.memory.whole_mib());
        json.WriteMember("node", node.name);
        json.WriteMember("pod", pod.name);
      });
    }
  }
}

void WritePod(const scenario::Scenario& scenario, const scenario::Pod& pod, JsonWriter& json) {
  json.WriteKey("annotations").WriteObject([&] {
    for (const auto& annotation : pod.annotations)
      json.WriteMember(annotation.first, annotation.second);
  });
  json.WriteMember("compute", scenario::kComputeModeNames[static_cast<size_t>(pod.compute)]);
  json.WriteKey("containers")
      .WriteObjects(pod.containers, [&](const scenario::Container& container) {
        json.WriteMember("gpu", container.limits.gpus);
        json.WriteMember("gpucores", container.limits.cores);
        json.WriteMember("gpumem", container.limits.memory_mib);
        json.WriteMember("gpumem_percentage", container.limits.memory_percent);
        json.WriteMember("init", container.init);
        json.WriteMember("name", container.name);
        if (container.sidecar) json.WriteMember("sidecar", true);
      });
  json.WriteMember("name", pod.name);
  json.WriteKey("node");
  pod.node ? json.WriteValue(scenario.nodes[*pod.node].name) : json.WriteNull();
}

// A JSON value in the response, with its path for error messages.
class JsonField {
 public:
  JsonField(const JsonValue& json, std::string path) : json_(json), path_(std::move(path)) {}

  [[noreturn]] void Reject(std::string_view reason) const {
    throw AllocatorError(fmt::format("{} {}", path_.empty() ? "the response" : path_, reason));
  }

  // Rejects unknown keys, so that a misspelled key is reported. HasKey treats null as absent.
  void CheckAllowedKeys(std::initializer_list<std::string_view> keys) const {
    for (const JsonValue& member : GetMembers()) {
      if (std::ranges::count(keys, member.key) == 0)
        (*this)[member.key].Reject("is not a field of the protocol");
    }
  }
  bool HasKey(std::string_view key) const { return !json_.GetMemberOrNull(key).is_null(); }
  JsonField operator[](const std::string& key) const {
    const JsonValue* member = json_.FindMember(key);
    if (member == nullptr) Reject(fmt::format("needs \"{}\"", key));
    return MakeField(*member);
  }
  // REQUIRES: `member` is one of GetMembers().
  JsonField MakeField(const JsonValue& member) const {
    return {member, path_.empty() ? member.key : path_ + "." + member.key};
  }

  const std::vector<JsonValue>& GetMembers() const {
    if (!json_.is_object()) Reject("must be an object");
    return json_.children;
  }
  std::vector<JsonField> GetItems() const {
    if (!json_.is_array()) Reject("must be an array");
    std::vector<JsonField> items;
    for (const JsonValue& item : json_.children) {
      items.emplace_back(item, fmt::format("{}[{}]", path_, items.size()));
    }
    return items;
  }
  const std::string& GetString() const {
    if (!json_.is_string()) Reject("must be a string");
    if (json_.text.find('\0') != std::string::npos) Reject("must not contain a NUL character");
    return json_.text;
  }
  int GetInteger(int min, int max) const {
    const double number = json_.is_number() ? json_.number : -1;
    if (number < min || number > max || number != std::floor(number)) {
      Reject(fmt::format("must be an integer from {} to {}", min, max));
    }
    return static_cast<int>(number);
  }

 private:
  const JsonValue& json_;
  std::string path_;
};

scheduler::Slice ParseSlice(const JsonField& device, const scenario::Node& node) {
  device.CheckAllowedKeys({"id", "memory_mib", "cus", "cu_list"});
  const auto gpu = std::ranges::find(node.gpus, device["id"].GetString(), &scenario::Gpu::id);
  if (gpu == node.gpus.end()) device["id"].Reject("is not a GPU of the node " + node.name);
  scheduler::Slice slice{
      .device = static_cast<int>(gpu - node.gpus.begin()),
      .memory = MiB(device["memory_mib"].GetInteger(1, std::numeric_limits<int>::max()))};
  if (device.HasKey("cu_list") && !device["cu_list"].GetString().empty()) {
    const std::optional<CuMask> mask = ParseCuList(device["cu_list"].GetString());
    if (!mask || !mask->Without(CuMask::FirstN(gpu->cus)).empty()) {
      device["cu_list"].Reject(fmt::format("must list CUs below {}, as in \"0-7,16\"", gpu->cus));
    }
    slice.mask = *mask;
  } else if (!device.HasKey("cus")) {
    device.Reject(R"(needs "cu_list" or "cus")");
  }
  slice.cus = device.HasKey("cus") ? device["cus"].GetInteger(0, gpu->cus) : slice.mask.count();
  return slice;
}

void ParseContainer(const JsonField& container, const scenario::Node& node, Placement& placement) {
  container.CheckAllowedKeys({"devices", "env"});
  std::vector<scheduler::Slice>& slices = placement.slices.emplace_back();
  EnvironmentOverrides& variables = placement.env.emplace_back();
  for (const JsonField& device : container["devices"].GetItems()) {
    const scheduler::Slice slice = ParseSlice(device, node);
    if (std::ranges::count(slices, slice.device, &scheduler::Slice::device) > 0) {
      device["id"].Reject("is assigned to the container twice");
    }
    slices.push_back(slice);
  }
  if (!container.HasKey("env")) return;
  const JsonField env = container["env"];
  for (const JsonValue& member : env.GetMembers()) {
    const std::string& name = member.key;
    if (name.empty() || name.find_first_of(std::string_view("=\0", 2)) != std::string::npos) {
      env.Reject("has a variable name that is empty or contains = or NUL");
    }
    variables[name] =
        member.is_null() ? std::nullopt : std::optional(env.MakeField(member).GetString());
  }
}

std::vector<std::string> ParseReasons(const JsonField& list) {
  std::set<std::string> reasons;
  for (const JsonField& reason : list.GetItems()) reasons.insert(reason.GetString());
  if (reasons.empty() || reasons.contains(""))
    list.Reject("must be a non-empty list of non-empty strings");
  return {reasons.begin(), reasons.end()};
}

JsonValue ParseResponseLine(std::string_view line) {
  try {
    return ParseJson(line);
  } catch (const JsonParseError&) {
    throw AllocatorError("it is not one line of JSON; logs belong on standard error");
  }
}

}  // namespace

std::string FormatRequest(const scenario::Scenario& scenario, const ClusterState& state, int pod,
                          Instant now) {
  JsonWriter json({.escaping = JsonEscaping::kAscii});
  json.WriteObject([&] {
    json.WriteKey("bookings").WriteArray(state.pods, [&](const auto& entry) {
      WriteAllocations(scenario, scenario.pods[entry.first], entry.second, json);
    });
    json.WriteKey("cluster").WriteObject([&] {
      json.WriteMember("cu_policy", scenario.cluster.cu_policy);
      json.WriteMember("gpu_policy", scenario.cluster.gpu_policy);
      json.WriteMember("gpucores_unit", scenario.cluster.counts_cus ? "cus" : "percent");
      json.WriteMember("node_policy", scenario.cluster.node_policy);
    });
    json.WriteMember("format", kProtocolVersion);
    WriteNodes(scenario, state, json.WriteKey("nodes"));
    json.WriteKey("pod").WriteObject([&] { WritePod(scenario, scenario.pods[pod], json); });
    json.WriteMember("time_s", ToSeconds(now));
  });
  return json.TakeText() + '\n';
}

std::variant<Placement, std::vector<std::string>> ParseResponse(const scenario::Scenario& scenario,
                                                                int pod, std::string_view line) {
  const JsonValue json = ParseResponseLine(line);
  const JsonField response(json, "");
  response.CheckAllowedKeys({"format", "node", "containers", "reasons"});
  if (response.HasKey("format")) response["format"].GetInteger(kProtocolVersion, kProtocolVersion);
  if (!response.HasKey("node")) {
    if (!response.HasKey("reasons")) response.Reject(R"(needs "node" or "reasons")");
    return ParseReasons(response["reasons"]);
  }
  if (response.HasKey("reasons") && !response["reasons"].GetItems().empty()) {
    response.Reject(R"(has both "node" and "reasons")");
  }
  const auto node =
      std::ranges::find(scenario.nodes, response["node"].GetString(), &scenario::Node::name);
  if (node == scenario.nodes.end()) response["node"].Reject("is not a node of the cluster");
  const std::vector<JsonField> containers = response["containers"].GetItems();
  if (containers.size() != scenario.pods[pod].containers.size()) {
    response["containers"].Reject(fmt::format("has {} entries, but the pod has {} containers",
                                              containers.size(),
                                              scenario.pods[pod].containers.size()));
  }
  Placement placement{.node = static_cast<int>(node - scenario.nodes.begin())};
  for (const JsonField& container : containers) ParseContainer(container, *node, placement);
  return placement;
}

}  // namespace quotarig::allocator
