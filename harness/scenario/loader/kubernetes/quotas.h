// Reads the ResourceQuotas of a scenario's manifests.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "harness/scenario/loader/kubernetes/object_store.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::scenario {

class QuotaReader {
 public:
  explicit QuotaReader(const ObjectStore& store) : store_(store) {}

  // The limits that a pod counts against. `pod_spec` is nullptr for a pod that has no manifest.
  std::vector<QuotaLimit> ReadQuotaLimits(std::string_view namespace_name,
                                          const DocumentNode* pod_spec,
                                          ExpansionLimit& expansion_limit);

 private:
  const ObjectStore& store_;
  std::map<const DocumentNode*, int> limit_ids_;  // by entry of `hard`
};

// Throws InputError if `object` is a ResourceQuota or LimitRange that would be ignored because its
// `kind`, or a quota's `spec.hard`, is misspelled.
void CheckPolicySpelling(const KubernetesObject& object);

}  // namespace quotarig::scenario
