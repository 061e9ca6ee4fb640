// Evaluates Kubernetes selectors.
#pragma once

#include <optional>
#include <string_view>

#include "harness/scenario/loader/kubernetes/object_store.h"
#include "harness/scenario/model/node.h"

namespace quotarig::scenario {

// `requirement` has `operator` and `values`. `value` is unset if the label is absent.
bool MatchesRequirement(const DocumentNode& requirement, std::optional<std::string_view> value);

// Applies the nodeName, nodeSelector and required node affinity of `pod_spec`. The labels are those
// of the Node object with the name of `node`. Without one, only the host name, operating system and
// architecture are known, and a node is assumed to have any other required label if it has a GPU.
bool MatchesNode(const DocumentNode* pod_spec, const Node& node, const ObjectStore& store);

}  // namespace quotarig::scenario
