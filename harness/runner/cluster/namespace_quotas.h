// Tracks the usage of the ResourceQuotas that come from manifests.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "harness/scenario/model/scenario.h"
#include "interposer/scheduler/request.h"

namespace quotarig::runner {

// `pod` is an index into Scenario::pods. The amount vectors are parallel to Pod::quota_limits.
class NamespaceQuotas {
 public:
  explicit NamespaceQuotas(const scenario::Scenario& scenario);

  bool HasCapacityFor(int pod) const;
  // Replaces any earlier charge of `pod`.
  void ChargePod(int pod, const scheduler::Slices& slices, bool init_finished);
  void UnchargePod(int pod);

 private:
  const scenario::Scenario& scenario_;
  std::vector<int64_t> usage_;                           // by QuotaLimit::id
  std::vector<std::vector<int64_t>> requested_amounts_;  // by pod
  std::map<int, std::vector<int64_t>> charged_amounts_;  // by pod
};

}  // namespace quotarig::runner
