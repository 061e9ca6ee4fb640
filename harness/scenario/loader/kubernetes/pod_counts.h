// Infers how many GPU pods an object of any kind declares, from conventional field names.
#pragma once

#include <cstdint>
#include <span>

#include "harness/scenario/loader/kubernetes/object_store.h"

namespace quotarig::scenario {

struct DeclaredPodCount {
  int64_t count = 0;
  bool is_explicit = false;  // false if no field such as `replicas` contributes to `count`
};

// `requests` are the fields of `object` that request an AMD GPU.
DeclaredPodCount CountDeclaredGpuPods(const KubernetesObject& object,
                                      std::span<const DocumentNode* const> requests);

}  // namespace quotarig::scenario
