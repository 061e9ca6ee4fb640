#include "harness/scenario/loader/kubernetes/resource_claims.h"

#include <algorithm>

#include "harness/scenario/loader/kubernetes/fields.h"
#include "harness/scenario/loader/kubernetes/gpu_names.h"

namespace quotarig::scenario {
namespace {

bool NamesAmdGpuDriver(const DocumentNode& field) {
  if (field.key == "expression") return ContainsAnySubstring(field.text, {"gpu.amd.com"});
  return (field.key == "driver" || field.key == "extendedResourceName") &&
         MentionsAmdGpu(field.text);
}

// True for a resource quantity or a node label of an AMD GPU.
bool HasAmdGpuKey(const DocumentNode& field) {
  return ContainsAnySubstring(field.key, {"/"}) && IsAmdGpuResource(field.key) &&
         field.text != "0" && field.text != "false";
}

bool ImpliesAmdGpu(const DocumentNode& pod_field) {
  return HasAmdGpuKey(pod_field) ||
         (ContainsString({"image", "key", "runtimeClassName"}, pod_field.key) &&
          NamesAmdGpuProduct(pod_field.text));
}

bool ImpliesNvidiaGpu(const DocumentNode& pod_field) {
  return (pod_field.key.starts_with("nvidia.com/") && pod_field.text != "0" &&
          pod_field.text != "false") ||
         (pod_field.key == "runtimeClassName" && pod_field.text.starts_with("nvidia"));
}

}  // namespace

bool IsResourceClaim(const KubernetesObject& object) {
  return object.kind == "ResourceClaim" || object.kind == "ResourceClaimTemplate";
}

std::string_view GetReferencedClaimKind(const DocumentNode& field) {
  if (field.key == "resourceClaimName") return "ResourceClaim";
  return field.key == "resourceClaimTemplateName" ? "ResourceClaimTemplate" : "";
}

ClaimClassifier::ClaimClassifier(const ObjectStore& store, const SymbolTable& declared_nodes)
    : store_(store), declared_nodes_(declared_nodes) {
  for (const KubernetesObject& object : store.objects()) CollectAmdNode(object);
  for (const KubernetesObject& object : store.objects()) {
    CollectEvidence(*object.item, object.namespace_name);
  }
}

void ClaimClassifier::CollectAmdNode(const KubernetesObject& object) {
  const std::string_view node_name =
      object.kind == "Node" ? object.name : GetFieldText(object.item, {"spec", "nodeName"});
  if (node_name.empty()) return;
  if (FindScalarIf(object.item, HasAmdGpuKey) != nullptr ||
      FindScalarIf(object.item, NamesAmdGpuDriver) != nullptr) {
    amd_node_names_.insert(node_name);
  }
}

void ClaimClassifier::CollectEvidence(const DocumentNode& item, std::string_view namespace_name) {
  const std::span<const DocumentNode> entries = GetFieldItems(&item, {"resourceClaims"});
  if (entries.empty()) {
    for (const DocumentNode& child : item.children) CollectEvidence(child, namespace_name);
    return;
  }
  const Evidence pod_evidence = ClassifyPodSpec(item);
  for (const DocumentNode& entry : entries) {
    const DocumentNode* source = FindField(&entry, {"source"});  // before Kubernetes 1.31
    for (const DocumentNode& field : (source != nullptr ? *source : entry).children) {
      const std::string_view kind = GetReferencedClaimKind(field);
      if (kind.empty()) continue;
      Evidence& evidence = evidence_[{kind, namespace_name, field.text}];
      evidence = std::max(evidence, pod_evidence);
    }
  }
}

ClaimClassifier::Evidence ClaimClassifier::ClassifyPodSpec(const DocumentNode& pod_spec) const {
  const std::string_view node_name = GetFieldText(&pod_spec, {"nodeName"});
  if (declared_nodes_.Lookup(node_name) || amd_node_names_.contains(node_name) ||
      NamesAmdGpuProduct(node_name) || FindScalarIf(&pod_spec, ImpliesAmdGpu) != nullptr) {
    return Evidence::kAmdGpu;
  }
  return !node_name.empty() || FindScalarIf(&pod_spec, ImpliesNvidiaGpu) != nullptr
             ? Evidence::kOtherDevice
             : Evidence::kNone;
}

bool ClaimClassifier::IsUsedForOtherDevice(const ClaimKey& key) const {
  const auto found = evidence_.find(key);
  return found != evidence_.end() && found->second == Evidence::kOtherDevice;
}

bool ClaimClassifier::MayClassSelectAmdGpu(std::string_view class_name,
                                           const KubernetesObject& claim) const {
  const auto classes = store_.FindObjects("DeviceClass", kDefaultNamespace, class_name);
  const DocumentNode* definition = classes.empty() ? nullptr : classes[0]->item;
  if (FindScalarIf(definition, NamesAmdGpuDriver) != nullptr) return true;
  if (FindField(definition, {"spec", "selectors"}) != nullptr) return false;
  if (NamesAmdGpuProduct(class_name)) return true;
  if (definition != nullptr) return false;
  // A class with a domain, such as "gpu.nvidia.com", is named after its driver.
  if (ContainsAnySubstring(class_name, {"."})) return false;
  if (NamesAmdGpu(class_name)) return true;
  if (NamesOtherDevice(class_name)) return false;
  // An allocated claim names its drivers, which NamesAmdGpuDriver() checks.
  if (FindField(claim.item, {"status", "allocation", "devices", "results"}) != nullptr)
    return false;
  return NamesAmdGpu(claim.name) ||
         !IsUsedForOtherDevice({claim.kind, claim.namespace_name, claim.name});
}

const DocumentNode* ClaimClassifier::FindAmdGpuSelection(const KubernetesObject& claim) const {
  return FindScalarIf(claim.item, [&](const DocumentNode& field) {
    const bool is_class = field.key == "deviceClassName" || field.key == "resourceClassName";
    return is_class ? MayClassSelectAmdGpu(field.text, claim) : NamesAmdGpuDriver(field);
  });
}

bool ClaimClassifier::MayReferToAmdGpu(const DocumentNode& reference,
                                       std::string_view namespace_name) const {
  const std::string_view kind = GetReferencedClaimKind(reference);
  const auto claims = store_.FindObjects(kind, namespace_name, reference.text);
  if (!claims.empty()) return FindAmdGpuSelection(*claims[0]) != nullptr;
  return NamesAmdGpu(reference.text) ||
         (!NamesOtherDevice(reference.text) &&
          !IsUsedForOtherDevice({kind, namespace_name, reference.text}));
}

}  // namespace quotarig::scenario
