#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "harness/backend/api/backend.h"
#include "harness/results/run_log/run_log.h"
#include "harness/runner/allocator/allocator.h"
#include "harness/runner/cluster/namespace_quotas.h"
#include "harness/scenario/model/scenario.h"
#include "interposer/scheduler/admission.h"

namespace quotarig::runner {

// Submits a scenario's pods to admission and to the allocator, and stores the results in their
// records. `pod` is an index into Scenario::pods. Exceptions from the allocator propagate.
class PodAllocations {
 public:
  // `pod_records` must have one entry per pod by the time of the first method call.
  PodAllocations(const scenario::Scenario& scenario, allocator::Allocator& allocator,
                 std::vector<run_log::Pod>& pod_records);

  // Returns false if admission rejects `pod`, and stores the reason in its record.
  bool AdmitPod(int pod, Instant now);
  // Returns true if `pod` was placed. Records its node and allocations, or the scheduling failure.
  bool PlacePod(int pod, Instant now);
  // Releases the resources of `pod`, which need not have been placed.
  void RemovePod(int pod, Instant now);

  // A GPU that was registered as unhealthy stays unhealthy, regardless of `healthy`.
  void SetHealth(scenario::GpuId gpu, bool healthy);

  // Releases the allocations of the init containers. REQUIRES: `pod` is placed.
  void FinishInit(int pod, Instant now);
  // Returns the container's spec with the GPUs and environment that the device plugin would
  // provide. `devices` lists the GPUs of the pod's node. REQUIRES: `pod` is placed.
  backend::ContainerSpec MakeContainerSpec(int pod, int container,
                                           const std::vector<backend::Device>& devices) const;
  // Returns the spec of the container that runs the daemons of `node`, with access to all
  // `devices`.
  backend::ContainerSpec MakeDaemonContainerSpec(int node,
                                                 const std::vector<backend::Device>& devices) const;

 private:
  struct PlacedPod {
    allocator::Placement placement;
    scheduler::QuotaUsage charge;
  };

  bool RecordSchedulingFailure(int pod, Instant now, allocator::Reasons reasons);
  void CommitPlacement(int pod, allocator::Placement placement);
  void UpdateQuotaUsage(PlacedPod& placed, const scheduler::QuotaUsage& charge);
  bool FitsQuotas(int pod) const;

  const scenario::Scenario& scenario_;
  allocator::Allocator& allocator_;
  std::vector<run_log::Pod>& pod_records_;
  const scheduler::ResourceQuota quota_;
  const std::vector<std::string> quota_exceeded_reasons_;
  scheduler::QuotaUsage quota_usage_;
  NamespaceQuotas namespace_quotas_{scenario_};
  std::map<int, PlacedPod> placed_pods_;

  // One entry per pod. Kept small because RetryPendingPods reads the entry of every pending pod.
  struct PendingPod {
    allocator::Reasons last_reasons = nullptr;
    scheduler::QuotaUsage charge;
    bool is_bound = false;
    bool is_scheduled = false;
    bool has_namespace_quota = false;
    bool needs_history = false;
  };
  std::vector<PendingPod> pending_pods_;
};

}  // namespace quotarig::runner
