// Reads a Pod, or the pod template of a controller.
#pragma once

#include <set>

#include "harness/scenario/loader/kubernetes/object_store.h"
#include "harness/scenario/loader/scenario_builder.h"

namespace quotarig::scenario {

// The annotations and containers of `pod_template`, with the defaults of `limit_ranges` applied.
Pod ReadPodTemplate(const DocumentNode& pod_template,
                    std::span<const KubernetesObject* const> limit_ranges,
                    const ScenarioBuilder& builder);

// Whether `limit_ranges` give a GPU to a container that requests none.
bool HasDefaultGpuCount(std::span<const KubernetesObject* const> limit_ranges);

// Adds the entries of its containers' resources.limits and resources.requests to `fields`.
void CollectResourceFields(const DocumentNode& pod_template, std::set<const DocumentNode*>& fields);

}  // namespace quotarig::scenario
