// Gives unique names to pods whose Kubernetes objects have equal names.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/scenario/loader/kubernetes/object_store.h"
#include "harness/scenario/loader/kubernetes/workloads.h"

namespace quotarig::scenario {

struct ObjectWorkloads {
  const KubernetesObject* object = nullptr;
  std::vector<Workload> workloads;
};

// Where pod names collide, appends ".NAMESPACE" to all the pods of the objects involved, then
// ".KIND", then a number. The pods of a GPU object that is defined twice keep their equal names.
void DisambiguatePodNames(std::span<ObjectWorkloads> entries);

// The objects that `name` selects: NAME, NAME.NAMESPACE, NAME.KIND or NAME.NAMESPACE.KIND.
ObjectList SelectObjectsByName(const ObjectList& objects, std::string_view name);
std::string GetQualifiedName(const KubernetesObject& object);  // NAME.NAMESPACE.KIND

}  // namespace quotarig::scenario
