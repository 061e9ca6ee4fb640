#include "harness/scenario/loader/kubernetes/gpu_requests.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "harness/scenario/loader/kubernetes/fields.h"
#include "harness/scenario/loader/kubernetes/gpu_names.h"

namespace quotarig::scenario {
namespace {

// These kinds describe capacity, policy, data or history, and never cause a pod.
bool IsDescriptiveKind(std::string_view kind) {
  static const StringViews kKinds = {"ClusterPolicy",
                                     "Cohort",
                                     "ConfigMap",
                                     "ControllerRevision",
                                     "CustomResourceDefinition",
                                     "DeviceClass",
                                     "Event",
                                     "LimitRange",
                                     "Node",
                                     "NodeClaim",
                                     "NodePool",
                                     "Policy",
                                     "Provisioner",
                                     "ResourceSlice",
                                     "Secret"};
  return ContainsString(kKinds, kind) || kind.starts_with("NodeFeature") ||
         EndsWithAnySuffix(kind, {"Quota", "Autoscaler"});
}

// These kinds usually configure something else, so only a container's resources count in them.
bool IsConfigurationKind(std::string_view kind) {
  return EndsWithAnySuffix(kind, {"Binding", "Class", "Config", "Configuration", "Constraint",
                                  "Dashboard", "Flavor", "Monitor", "Policy", "Profile", "Queue",
                                  "Report", "Role", "Rule", "Scheduler", "Topology"});
}

// These kinds cause a pod only through an object that refers to them.
bool IsTemplateKind(std::string_view kind) {
  return EndsWithAnySuffix(kind, {"ServingRuntime", "TrainingRuntime", "WorkflowTemplate"}) ||
         kind == "PodTemplate" || kind == "LLMInferenceServiceConfig";
}

// Whether all that is under `field` selects nodes, or is a capacity, a bound or free text.
bool IsDescriptiveField(const DocumentNode& field, const DocumentNode& parent) {
  std::string key = ToLower(field.key);
  if (key == "args" || key == "command") return FindField(&parent, {"image"}) != nullptr;
  if (key.ends_with('s')) key.pop_back();
  return ContainsString({"metadata", "hard", "used", "env", "key", "expr"}, key) ||
         EndsWithAnySuffix(key, {"label", "selector", "selectorterm", "annotation", "quota",
                                 "weight", "toleration", "taint", "affinity", "expression", "query",
                                 "description", "capacity", "allocatable", "allowed",
                                 "coveredresource", "managedresource", "ignoredresource"});
}

bool IsResourceList(const DocumentNode& item) {
  return item.key == "limits" || item.key == "requests";
}

bool IsRequestByKey(const DocumentNode& field, const DocumentNode& parent, bool has_known_schema) {
  const bool has_domain = field.key.find('/') != std::string::npos;
  // In a custom resource, a plain `gpu` does not say which vendor it means.
  if (!has_domain && (!IsResourceList(parent) || !has_known_schema)) return false;
  if (!IsAmdGpuResource(field.key) || IsZeroQuantity(Trim(field.text))) return false;
  return IsResourceList(parent) ||
         (!IsGpuNodeLabel(field.key) && !ContainsString({"", "true", "false"}, field.text));
}

// Whether a sibling of `field` gives it a quantity of 0. In a flat configuration, such as Spark's,
// the siblings are the keys that are equal up to the last dot.
bool HasZeroQuantitySibling(const DocumentNode& field, const DocumentNode& parent) {
  const std::string prefix = field.key.substr(0, field.key.rfind('.') + 1);
  for (const char* key : {"quantity", "count", "amount", "limit", "number", "num", "value", "gpu",
                          "gpus", "gpuCount", "requestGPU"}) {
    const DocumentNode* quantity = FindField(&parent, {prefix + key});
    if (quantity != nullptr && quantity != &field) return IsZeroQuantity(quantity->text);
  }
  return false;
}

// Such as `gpuVendor: amd`, `gpu: {vendor: amd.com}` or `accelerator: MI300X`.
bool SelectsAmdGpuProduct(const DocumentNode& field, const DocumentNode& parent) {
  const std::string path = ToLower(parent.key + "." + field.key);
  return ContainsAnySubstring(path, {"gpu", "accelerator", "resourceprofile"}) &&
         EndsWithAnySuffix(path, {"vendor", "type", "model", "product", "profile", "gpu", "gpus",
                                  "accelerator", "accelerators", "."}) &&
         field.text.find_first_of("/ ") == std::string::npos && NamesAmdGpu(field.text);
}

// Any value that names an AMD GPU resource or product, or embeds a request.
bool IsRequestByValue(const DocumentNode& field, const DocumentNode& parent) {
  if (field.key == "deviceClassName") return MentionsAmdGpu(field.text);
  const bool is_resource_name = field.text.starts_with("amd.com/") &&
                                field.text.find_first_of(":= ") == std::string::npos &&
                                IsAmdGpuResource(field.text) && !IsGpuNodeLabel(field.text);
  if (is_resource_name || SelectsAmdGpuProduct(field, parent)) {
    return !HasZeroQuantitySibling(field, parent);
  }
  return HasEmbeddedGpuRequest(field.text);
}

}  // namespace

// The traversal of one object.
struct GpuRequestFinder::Search {
  const GpuRequestFinder& finder;
  const KubernetesObject& object;
  bool has_known_schema;
  std::vector<const DocumentNode*> requests;

  std::vector<const DocumentNode*> CollectRequests() {
    const bool is_configuration = !has_known_schema && IsConfigurationKind(object.kind);
    for (const DocumentNode& section : object.item->children) {
      if (IsSearchedSection(section)) SearchField(section, *object.item, is_configuration);
    }
    return std::move(requests);
  }

  // Beside `spec`, a known kind may have mappings that only define YAML anchors. The other names
  // here occur at the top level if the indentation is wrong.
  bool IsSearchedSection(const DocumentNode& section) const {
    if (!has_known_schema) return section.key != "status";
    return section.is_scalar() ||
           ContainsString({"spec", "metadata", "template", "containers", "initContainers",
                           "resourceClaims", "resources", "limits", "requests"},
                          section.key);
  }

  // Where `is_descriptive`, only resource lists and claims are requests.
  void SearchField(const DocumentNode& field, const DocumentNode& parent, bool is_descriptive) {
    // A scalar key such as "amd.com/gpu-weight" is a resource name, not a section.
    if (!ContainsAnySubstring(field.key, {"/"}))
      is_descriptive |= IsDescriptiveField(field, parent);
    if (field.is_scalar() && IsRequest(field, parent, is_descriptive)) requests.push_back(&field);
    for (const DocumentNode& child : field.children) {
      SearchField(child, field, is_descriptive);
      if (!has_known_schema && RefersToGpuTemplate(child, field)) requests.push_back(&child);
    }
  }

  bool IsRequest(const DocumentNode& field, const DocumentNode& parent, bool is_descriptive) const {
    if (!GetReferencedClaimKind(field).empty() && !field.text.empty()) {
      return finder.claims_.MayReferToAmdGpu(field, object.namespace_name);
    }
    if (is_descriptive && !IsResourceList(parent) && parent.key != "resources") return false;
    if (IsRequestByKey(field, parent, has_known_schema)) return true;
    // A space is missing in `amd.com/gpu:1`, so YAML reads it as a string.
    if (field.text.starts_with("amd.com/gpu:") && IsResourceList(field)) return true;
    return !has_known_schema && !is_descriptive && IsRequestByValue(field, parent);
  }

  // Such as `runtime: NAME`, `workflowTemplateRef: {name: NAME}` or `baseRefs: [{name: NAME}]`.
  bool RefersToGpuTemplate(const DocumentNode& field, const DocumentNode& parent) const {
    if (finder.gpu_template_names_.empty()) return false;
    const auto is_visible = [&](const ScopedNames& names) {
      const std::string_view name = field.is_scalar() ? field.text : GetFieldText(&field, {"name"});
      return names.contains({object.namespace_name, name}) || names.contains({"", name});
    };
    if (field.key == "modelFormat") {
      return FindField(&parent, {"runtime"}) == nullptr && is_visible(finder.gpu_model_formats_);
    }
    const std::string key = ToLower(parent.is_list() ? parent.key : field.key);
    return EndsWithAnySuffix(
               key, {"runtime", "runtimeref", "templateref", "templatename", "baserefs"}) &&
           is_visible(finder.gpu_template_names_);
  }
};

GpuRequestFinder::GpuRequestFinder(const ObjectStore& store, const SymbolTable& declared_nodes)
    : store_(store), claims_(store, declared_nodes) {
  for (const KubernetesObject& object : store.objects()) {
    if (!IsTemplateKind(object.kind) || Search{*this, object, false}.CollectRequests().empty())
      continue;
    const std::string_view scope = object.kind.starts_with("Cluster") ? "" : object.namespace_name;
    gpu_template_names_.emplace(scope, object.name);
    for (const DocumentNode& format :
         GetFieldItems(object.item, {"spec", "supportedModelFormats"})) {
      if (GetFieldText(&format, {"autoSelect"}) == "true")
        gpu_model_formats_.emplace(scope, GetFieldText(&format, {"name"}));
    }
  }
}

std::vector<const DocumentNode*> GpuRequestFinder::FindRequests(const KubernetesObject& object,
                                                                bool has_known_schema) const {
  if (IsDescriptiveKind(object.kind) || IsTemplateKind(object.kind)) return {};
  if (!IsResourceClaim(object)) return Search{*this, object, has_known_schema}.CollectRequests();
  const DocumentNode* selection = claims_.FindAmdGpuSelection(object);
  if (selection == nullptr) return {};
  return {selection};
}

void GpuRequestFinder::RejectRequest(const DocumentNode& request, const KubernetesObject& object,
                                     bool has_known_schema) const {
  constexpr std::string_view kClaimAdvice =
      "resource claims are not supported: request amd.com/gpu in resources.limits instead";
  if (IsResourceClaim(object)) {
    ToValue(request).Reject(
        fmt::format("{} may select AMD GPUs, and {}", Quote(request.text), kClaimAdvice));
  }
  if (const std::string_view kind = GetReferencedClaimKind(request); !kind.empty()) {
    const bool is_defined = !store_.FindObjects(kind, object.namespace_name, request.text).empty();
    ToValue(request).Reject(fmt::format(
        "{} may select AMD GPUs, and {}{}", Quote(request.text), kClaimAdvice,
        is_defined
            ? ""
            : fmt::format(", or add the {} to the manifest if it selects other devices", kind)));
  }
  if (has_known_schema) {
    ToValue(request).Reject("is misplaced: it belongs in a container's resources.limits");
  }
  if (object.kind.empty())
    ThrowInputError(object.item->origin, "a Kubernetes object needs \"kind\"");
  ThrowInputError(
      object.item->origin,
      fmt::format(
          "cannot determine which pods a {} creates, and line {} requests an AMD GPU: add its Pods "
          "to the manifest, or select another object with the key \"name\"",
          Quote(object.kind), request.origin.line));
}

}  // namespace quotarig::scenario
