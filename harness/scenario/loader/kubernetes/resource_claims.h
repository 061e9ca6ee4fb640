// Decides which resource claims may select an AMD GPU.
#pragma once

#include <map>
#include <set>
#include <string_view>
#include <tuple>

#include "harness/scenario/loader/kubernetes/object_store.h"
#include "harness/scenario/loader/scenario_builder.h"

namespace quotarig::scenario {

bool IsResourceClaim(const KubernetesObject& object);  // or a template of one

// The kind that `field` refers to; empty if it is not a reference to a resource claim.
std::string_view GetReferencedClaimKind(const DocumentNode& field);

class ClaimClassifier {
 public:
  // `store` must have loaded all manifests.
  ClaimClassifier(const ObjectStore& store, const SymbolTable& declared_nodes);

  // The field of a ResourceClaim or ResourceClaimTemplate that may select AMD GPUs, or nullptr.
  const DocumentNode* FindAmdGpuSelection(const KubernetesObject& claim) const;
  // `reference` is a field for which GetReferencedClaimKind() is not empty.
  bool MayReferToAmdGpu(const DocumentNode& reference, std::string_view namespace_name) const;

 private:
  using ClaimKey = std::tuple<std::string_view, std::string_view, std::string_view>;
  // What the pods that use a claim imply about its devices, in ascending precedence.
  enum class Evidence { kNone, kOtherDevice, kAmdGpu };

  void CollectAmdNode(const KubernetesObject& object);
  void CollectEvidence(const DocumentNode& item, std::string_view namespace_name);
  Evidence ClassifyPodSpec(const DocumentNode& pod_spec) const;
  bool IsUsedForOtherDevice(const ClaimKey& key) const;
  bool MayClassSelectAmdGpu(std::string_view class_name, const KubernetesObject& claim) const;

  const ObjectStore& store_;
  const SymbolTable& declared_nodes_;
  std::set<std::string_view> amd_node_names_;  // nodes that the manifests show to have an AMD GPU
  std::map<ClaimKey, Evidence> evidence_;      // by kind, namespace and name
};

}  // namespace quotarig::scenario
