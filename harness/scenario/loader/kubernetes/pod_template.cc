#include "harness/scenario/loader/kubernetes/pod_template.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "harness/scenario/loader/kubernetes/fields.h"
#include "harness/scenario/loader/kubernetes/gpu_names.h"
#include "sim/device_profile.h"

namespace quotarig::scenario {
namespace {

constexpr std::string_view kGpuCountKey = "amd.com/gpu";

void CheckResourceKeys(const DocumentNode& container) {
  for (const char* misplaced_key : {"resource", "limits", "requests"}) {
    if (const DocumentNode* item = container.Find(misplaced_key)) {
      ThrowInputError(item->origin,
                      fmt::format("a container has no \"{}\"; its limits go in resources.limits",
                                  misplaced_key));
    }
  }
  for (const DocumentNode& item : GetMappingMember(&container, "resources")) {
    const StringViews known = {"limits", "requests", "claims"};
    if (std::ranges::count(known, item.key) > 0) continue;
    ThrowInputError(item.origin, fmt::format("unknown key {} in resources{}", Quote(item.key),
                                             FormatSuggestion(item.key, known)));
  }
}

// The entries of `resource_list` for AMD GPUs, with their quantities as plain digits.
DocumentNode ReadGpuQuantities(std::span<const DocumentNode> resource_list, const Origin& origin) {
  DocumentNode quantities{origin};
  for (const DocumentNode& entry : resource_list) {
    if (!IsAmdGpuResource(entry.key)) continue;
    quantities.children.push_back(entry);
    quantities.children.back().text = ParseIntegerQuantity(entry);
  }
  return quantities;
}

// A partition is a whole device to the allocator, which cannot select one by its mode.
void ConvertPartitionToGpuCount(DocumentNode& limit, const ScenarioBuilder& builder) {
  for (const Node& node : builder.scenario.nodes) {
    if (node.gpus.empty()) continue;
    const sim::DeviceProfile& profile = *node.gpus[0].profile;
    const std::string advertised =
        ToLower(fmt::format("amd.com/{}_{}", profile.compute_partition, profile.memory_partition));
    if (advertised.starts_with(limit.key)) continue;
    ToValue(limit).Reject(fmt::format(
        "can be allocated only if every node has that partition and memory_partition, and "
        "node {} does not",
        Quote(node.name)));
  }
  limit.key = kGpuCountKey;
}

std::vector<const DocumentNode*> ListContainerRanges(
    std::span<const KubernetesObject* const> limit_ranges) {
  std::vector<const DocumentNode*> ranges;
  for (const KubernetesObject* limit_range : limit_ranges) {
    for (const DocumentNode& range : GetFieldItems(limit_range->item, {"spec", "limits"})) {
      if (GetFieldText(&range, {"type"}) == "Container") ranges.push_back(&range);
    }
  }
  return ranges;
}

// Applies one entry of a LimitRange. As in Kubernetes, `max` is also the default if none is given.
void ApplyContainerLimitRange(const DocumentNode& range, DocumentNode& limits) {
  const auto read_bounds = [&range](std::string_view key) {
    return ReadGpuQuantities(GetFieldItems(&range, {key}), range.origin);
  };
  const DocumentNode max_limits = read_bounds("max");
  DocumentNode defaults = read_bounds("default");
  defaults.children.insert(defaults.children.end(), max_limits.children.begin(),
                           max_limits.children.end());
  // A default for memory or cores gives no GPU to a container that has no other GPU limit.
  if (limits.children.empty() && defaults.Find(kGpuCountKey) == nullptr) return;
  for (const DocumentNode& entry : defaults.children) {
    if (limits.Find(entry.key) == nullptr) limits.children.push_back(entry);
  }
  const DocumentNode min_limits = read_bounds("min");
  for (const DocumentNode& limit : limits.children) {
    const DocumentNode* min = min_limits.Find(limit.key);
    const DocumentNode* max = max_limits.Find(limit.key);
    const int64_t amount = std::stoll(limit.text);
    const DocumentNode* violated = min != nullptr && amount < std::stoll(min->text) ? min : nullptr;
    if (max != nullptr && amount > std::stoll(max->text)) violated = max;
    if (violated == nullptr) continue;
    ToValue(limit).Reject(fmt::format("is {}, but the LimitRange at {} has a {} of {}", amount,
                                      ToString(violated->origin.location()),
                                      violated == max ? "max" : "min", violated->text));
  }
}

// As in HAMi 2.11, memory or cores without a count request one GPU, and a count of 0 requests none.
void NormalizeGpuCount(DocumentNode& limits) {
  const DocumentNode* count = limits.Find(kGpuCountKey);
  const auto is_zero = [](const DocumentNode& limit) { return limit.text == "0"; };
  if (count != nullptr ? is_zero(*count) : std::ranges::all_of(limits.children, is_zero)) {
    limits.children.clear();
  } else if (count == nullptr) {
    limits.children.push_back(
        {limits.origin, DocumentNode::Kind::kString, std::string(kGpuCountKey), "1"});
  }
}

Limits ReadResources(const DocumentNode& container,
                     std::span<const KubernetesObject* const> limit_ranges,
                     const ScenarioBuilder& builder) {
  CheckResourceKeys(container);
  const DocumentNode* resources = GetMember(&container, "resources");
  DocumentNode limits = ReadGpuQuantities(GetMappingMember(resources, "limits"), container.origin);
  for (const DocumentNode* range : ListContainerRanges(limit_ranges))
    ApplyContainerLimitRange(*range, limits);
  const DocumentNode requests =
      ReadGpuQuantities(GetMappingMember(resources, "requests"), container.origin);
  for (const DocumentNode& request : requests.children) {
    const DocumentNode* limit = limits.Find(request.key);
    if ((limit != nullptr ? limit->text : "0") != request.text) {
      ToValue(request).Reject("is in requests, so Kubernetes needs the same amount in limits");
    }
  }
  std::erase_if(limits.children, [](const DocumentNode& limit) {
    return IsPartitionResource(limit.key) && limit.text == "0";
  });
  for (DocumentNode& limit : limits.children) {
    if (IsPartitionResource(limit.key) && limits.Find(kGpuCountKey) == nullptr) {
      ConvertPartitionToGpuCount(limit, builder);
    }
  }
  const Table table(limits, TableId::kLimits);  // rejects unknown keys
  NormalizeGpuCount(limits);
  return ReadLimits(table, builder);
}

Container ReadManifestContainer(const DocumentNode& item, bool is_init_entry,
                                std::span<const KubernetesObject* const> limit_ranges,
                                const ScenarioBuilder& builder) {
  const bool is_sidecar = is_init_entry && GetStringMember(&item, "restartPolicy") == "Always";
  Container container{
      .location = item.origin.location(),
      .name = ToValue(GetRequiredMember(item, "name", "a container")).AsName(),
      .init = is_init_entry && !is_sidecar,
      .limits = ReadResources(item, limit_ranges, builder),
      .privileged = ParseYamlBool(GetMember(GetMember(&item, "securityContext"), "privileged")),
      .sidecar = is_sidecar};
  for (const DocumentNode& variable : GetListMember(&item, "env")) {
    const FieldValue name = ToValue(GetRequiredMember(variable, "name", "a variable"));
    if (name.AsString().find('=') != std::string::npos) name.Reject("cannot contain \"=\"");
    // Skip `valueFrom` and "$(NAME)" values, which depend on the image or the cluster.
    const std::string value = GetStringMember(&variable, "value");
    if (GetMember(&variable, "valueFrom") == nullptr && value.find("$(") == std::string::npos) {
      container.env[name.AsString()] = value;
    }
  }
  return container;
}

}  // namespace

Pod ReadPodTemplate(const DocumentNode& pod_template,
                    std::span<const KubernetesObject* const> limit_ranges,
                    const ScenarioBuilder& builder) {
  Pod pod;
  for (const DocumentNode& annotation :
       GetMappingMember(GetMember(&pod_template, "metadata"), "annotations")) {
    pod.annotations[annotation.key] = ToValue(annotation).AsString();
  }
  const DocumentNode& spec = GetRequiredMember(pod_template, "spec", "a pod");
  SymbolTable names("container");
  for (const bool init : {true, false}) {
    for (const DocumentNode& item : GetListMember(&spec, init ? "initContainers" : "containers")) {
      pod.containers.push_back(ReadManifestContainer(item, init, limit_ranges, builder));
      names.Add(pod.containers.back().name, item.origin);
    }
  }
  if (GetListMember(&spec, "containers").empty()) {
    ThrowInputError(spec.origin, "a pod needs at least one entry in \"containers\"");
  }
  return pod;
}

bool HasDefaultGpuCount(std::span<const KubernetesObject* const> limit_ranges) {
  return std::ranges::any_of(ListContainerRanges(limit_ranges), [](const DocumentNode* range) {
    const DocumentNode* count = FindField(range, {"default", kGpuCountKey});
    if (count == nullptr) count = FindField(range, {"max", kGpuCountKey});
    return count != nullptr && count->text != "0";
  });
}

void CollectResourceFields(const DocumentNode& pod_template,
                           std::set<const DocumentNode*>& fields) {
  for (const std::string_view list : {"initContainers", "containers"}) {
    for (const DocumentNode& container : GetFieldItems(&pod_template, {"spec", list})) {
      for (const std::string_view key : {"limits", "requests"}) {
        for (const DocumentNode& entry : GetFieldItems(&container, {"resources", key})) {
          fields.insert(&entry);
        }
      }
    }
  }
}

}  // namespace quotarig::scenario
