// Finds the requests for AMD GPUs in a Kubernetes object of any kind.
#pragma once

#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "harness/scenario/loader/kubernetes/object_store.h"
#include "harness/scenario/loader/kubernetes/resource_claims.h"
#include "harness/scenario/loader/scenario_builder.h"

namespace quotarig::scenario {

class GpuRequestFinder {
 public:
  // `store` must have loaded all manifests.
  GpuRequestFinder(const ObjectStore& store, const SymbolTable& declared_nodes);

  // The fields of `object` that request an AMD GPU, or refer to a resource claim that may. Unless
  // `has_known_schema`, a value that names the resource, or a template that requests it, counts
  // too.
  std::vector<const DocumentNode*> FindRequests(const KubernetesObject& object,
                                                bool has_known_schema) const;

  // Throws the InputError for a field from FindRequests() that is not in a container's resources.
  [[noreturn]] void RejectRequest(const DocumentNode& request, const KubernetesObject& object,
                                  bool has_known_schema) const;

 private:
  struct Search;
  // A namespace, which is empty for a cluster-scoped object, and a name.
  using ScopedNames = std::set<std::pair<std::string_view, std::string_view>>;

  const ObjectStore& store_;
  ClaimClassifier claims_;
  ScopedNames gpu_template_names_;  // of the runtimes and templates that request an AMD GPU
  ScopedNames gpu_model_formats_;   // for which KServe selects such a runtime automatically
};

}  // namespace quotarig::scenario
