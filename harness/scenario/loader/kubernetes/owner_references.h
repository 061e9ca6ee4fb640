// Resolves ownerReferences.
#pragma once

#include <vector>

#include "harness/scenario/loader/kubernetes/object_store.h"

namespace quotarig::scenario {

inline constexpr int kNoOwner = -1;

// Both vectors hold indices into the list of objects.
struct OwnerForest {
  std::vector<int> owners;           // of each object, or kNoOwner; there are no cycles
  std::vector<int> bottom_up_order;  // each object comes before its owner
};

// Where `objects` lacks an intermediate controller, such as a ReplicaSet, its name identifies the
// next owner.
OwnerForest ResolveOwners(const ObjectList& objects);

// The controlling entry of ownerReferences, or else the first; nullptr if there is none.
const DocumentNode* FindOwnerReference(const KubernetesObject& object);

}  // namespace quotarig::scenario
