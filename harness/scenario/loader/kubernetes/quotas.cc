#include "harness/scenario/loader/kubernetes/quotas.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>

#include "harness/scenario/loader/kubernetes/fields.h"
#include "harness/scenario/loader/kubernetes/gpu_names.h"
#include "harness/scenario/loader/kubernetes/selectors.h"

namespace quotarig::scenario {
namespace {

// Unset for a resource that is not simulated, such as "requests.cpu".
std::optional<QuotaLimit::Resource> ParseQuotaResource(std::string_view key) {
  using enum QuotaLimit::Resource;
  if (key == "pods" || key == "count/pods") return kPods;
  const bool is_request = key.starts_with("requests.");
  if (is_request || key.starts_with("limits.")) key.remove_prefix(key.find('.') + 1);
  if (key == "amd.com/gpu") return kGpus;
  if (key == "amd.com/gpumem") return is_request ? kRequestedMemory : kAllocatedMemory;
  if (key == "amd.com/gpucores") return is_request ? kRequestedCores : kAllocatedCores;
  if (key == "amd.com/gpumem-percentage") return kRequestedMemoryPercent;
  return std::nullopt;
}

bool IsBestEffortPod(const DocumentNode* pod_spec) {
  for (const std::string_view list : {"initContainers", "containers"}) {
    for (const DocumentNode& container : GetFieldItems(pod_spec, {list})) {
      for (const DocumentNode& amounts : GetFieldItems(&container, {"resources"})) {
        if (amounts.Find("cpu") != nullptr || amounts.Find("memory") != nullptr) return false;
      }
    }
  }
  return true;
}

// Unset if the pod is outside `scope`. Only PriorityClass has a non-empty value.
std::optional<std::string_view> GetScopeValue(std::string_view scope,
                                              const DocumentNode* pod_spec) {
  const std::string_view priority_class = GetFieldText(pod_spec, {"priorityClassName"});
  if (scope == "PriorityClass" && !priority_class.empty()) return priority_class;
  const bool has_deadline = FindField(pod_spec, {"activeDeadlineSeconds"}) != nullptr;
  if (scope == (has_deadline ? "Terminating" : "NotTerminating") ||
      scope == (IsBestEffortPod(pod_spec) ? "BestEffort" : "NotBestEffort")) {
    return "";
  }
  return std::nullopt;
}

bool MatchesQuotaScopes(const DocumentNode* quota_spec, const DocumentNode* pod_spec) {
  const auto matches_scope = [pod_spec](const DocumentNode& scope) {
    return GetScopeValue(scope.text, pod_spec).has_value();
  };
  const auto matches_expression = [pod_spec](const DocumentNode& expression) {
    return MatchesRequirement(expression,
                              GetScopeValue(GetFieldText(&expression, {"scopeName"}), pod_spec));
  };
  return std::ranges::all_of(GetFieldItems(quota_spec, {"scopes"}), matches_scope) &&
         std::ranges::all_of(GetFieldItems(quota_spec, {"scopeSelector", "matchExpressions"}),
                             matches_expression);
}

bool RequestsResource(const DocumentNode* pod_spec, std::string_view resource_name) {
  return std::ranges::any_of(
      GetFieldItems(pod_spec, {"containers"}), [&](const DocumentNode& container) {
        return FindField(&container, {"resources", "limits", resource_name}) != nullptr;
      });
}

// A quota on a partition resource limits the GPU count of the pods that request that partition.
bool IsQuotaOnPodPartition(std::string_view key, const DocumentNode* pod_spec) {
  key.remove_prefix(std::min(key.find("amd.com/"), key.size()));
  return IsPartitionResource(key) && RequestsResource(pod_spec, key);
}

bool IsAmdGpuQuantity(const DocumentNode& field) {
  const size_t index = field.key.find("amd.com/");
  return index != std::string::npos && IsAmdGpuResource(field.key.substr(index));
}

// The policy kind whose schema `spec` has; empty if there is none, or it limits nothing simulated.
std::string_view InferPolicyKind(const DocumentNode* spec) {
  const auto is_simulated = [](const DocumentNode& entry) {
    return ParseQuotaResource(entry.key) || IsAmdGpuQuantity(entry);
  };
  if (std::ranges::any_of(GetFieldItems(spec, {"hard"}), is_simulated)) return "ResourceQuota";
  const auto is_gpu_range = [](const DocumentNode& range) {
    return GetFieldText(&range, {"type"}) == "Container" &&
           FindScalarIf(&range, IsAmdGpuQuantity) != nullptr;
  };
  return std::ranges::any_of(GetFieldItems(spec, {"limits"}), is_gpu_range) ? "LimitRange" : "";
}

}  // namespace

void CheckPolicySpelling(const KubernetesObject& object) {
  // A kind of an API group other than the core group may have the same schema.
  if (ContainsAnySubstring(GetFieldText(object.item, {"apiVersion"}), {"."})) return;
  const DocumentNode* spec = FindField(object.item, {"spec"});
  const std::string_view expected_kind = InferPolicyKind(spec);
  if (!expected_kind.empty() && expected_kind != object.kind) {
    ThrowInputError(object.item->origin,
                    fmt::format("{} has the spec of a {}: write `kind: {}`", object.Describe(),
                                expected_kind, expected_kind));
  }
  if (object.kind != "ResourceQuota" || !GetFieldItems(spec, {"hard"}).empty()) return;
  for (const DocumentNode& section : object.item->children) {
    if (section.key == "metadata" || section.key == "status") continue;
    if (const DocumentNode* entry = FindScalarIf(&section, IsAmdGpuQuantity)) {
      ThrowInputError(entry->origin, fmt::format("{} must be in spec.hard of {}", Quote(entry->key),
                                                 object.Describe()));
    }
  }
}

std::vector<QuotaLimit> QuotaReader::ReadQuotaLimits(std::string_view namespace_name,
                                                     const DocumentNode* pod_spec,
                                                     ExpansionLimit& expansion_limit) {
  std::vector<QuotaLimit> limits;
  for (const KubernetesObject* quota : store_.FindObjects("ResourceQuota", namespace_name)) {
    const DocumentNode* spec = FindField(quota->item, {"spec"});
    expansion_limit.Charge(quota->item->origin, 1 + std::ssize(GetFieldItems(spec, {"hard"})));
    RunWithErrorContext(quota->Describe(), [&] {
      for (const DocumentNode& entry : GetFieldItems(spec, {"hard"})) {
        const auto resource = IsQuotaOnPodPartition(entry.key, pod_spec)
                                  ? QuotaLimit::Resource::kGpus
                                  : ParseQuotaResource(entry.key);
        if (!resource || !MatchesQuotaScopes(spec, pod_spec)) continue;
        const int id =
            limit_ids_.try_emplace(&entry, static_cast<int>(limit_ids_.size())).first->second;
        limits.push_back({id, *resource, std::stoll(ParseIntegerQuantity(entry))});
      }
    });
  }
  return limits;
}

}  // namespace quotarig::scenario
