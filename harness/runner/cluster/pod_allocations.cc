#include "harness/runner/cluster/pod_allocations.h"

#include <algorithm>
#include <utility>

#include "harness/runner/allocator/requests.h"
#include "interposer/scheduler/environment.h"

namespace quotarig::runner {
namespace {

allocator::Placement MakeBoundPlacement(const scenario::Pod& pod) {
  allocator::Placement placement{.node = *pod.node};
  for (const scenario::Container& container : pod.containers) {
    std::vector<scheduler::Slice>& slices = placement.slices.emplace_back();
    for (const scenario::DeviceAssignment& assignment : container.assignments) {
      slices.push_back(
          {assignment.gpu, MiB(assignment.memory_mib), assignment.cus, assignment.cu_mask});
    }
  }
  return placement;
}

// `gpu` is the container's first GPU. If `counts_cus`, `cores` is a CU count, not a percentage.
scheduler::ComputeLimit GetComputeLimit(const scenario::Pod& pod, std::optional<int> cores,
                                        const scenario::Gpu& gpu, bool counts_cus) {
  using enum scheduler::Enforcement;
  scheduler::ComputeLimit limit{kNone, cores.value_or(100), pod.cus};
  if (pod.compute == scenario::ComputeMode::kTime) limit.enforcement = kTime;
  if (pod.compute == scenario::ComputeMode::kMask) limit.enforcement = kMask;
  if (!counts_cus) return limit;
  if (limit.enforcement == kMask) limit.enforcement = cores ? kGlobalMask : kNone;
  if (cores) limit.core_percent = std::clamp(*cores * 100 / std::max(gpu.cus, 1), 1, 100);
  return limit;
}

}  // namespace

PodAllocations::PodAllocations(const scenario::Scenario& scenario, allocator::Allocator& allocator,
                               std::vector<run_log::Pod>& pod_records)
    : scenario_(scenario),
      allocator_(allocator),
      pod_records_(pod_records),
      quota_{scenario.cluster.quota_memory_mib, scenario.cluster.quota_cores},
      quota_exceeded_reasons_{GetReasonName(scheduler::Reason::kResourceQuotaNotFit)},
      pending_pods_(scenario.pods.size()) {
  for (const scenario::Expectation& expectation : scenario.expectations) {
    if (expectation.metric == scenario::Metric::kReasons && expectation.at) {
      pending_pods_[expectation.pod->pod].needs_history = true;
    }
  }
}

bool PodAllocations::AdmitPod(int pod, Instant now) {
  pending_pods_[pod].is_bound = scenario_.pods[pod].is_bound;
  if (pending_pods_[pod].is_bound) return true;
  const scheduler::PodRequest request = allocator::MakePodRequest(scenario_.pods[pod]);
  pending_pods_[pod].charge = scheduler::ComputeQuotaUsage(request);
  pending_pods_[pod].is_scheduled = scenario_.pods[pod].is_scheduled;
  pending_pods_[pod].has_namespace_quota = !scenario_.pods[pod].quota_limits.empty();
  const auto admission_error =
      scheduler::CheckAdmission(request, allocator::GetPolicies(scenario_.cluster));
  if (admission_error)
    pod_records_[pod].scheduling_failures.push_back(
        {now, {GetReasonName(admission_error->reason)}, admission_error->message});
  return !admission_error;
}

bool PodAllocations::PlacePod(int pod, Instant now) {
  if (pending_pods_[pod].is_bound) {
    CommitPlacement(pod, MakeBoundPlacement(scenario_.pods[pod]));
    allocator_.AdoptPod(pod, placed_pods_.at(pod).placement);
    return true;
  }
  if (!FitsQuotas(pod)) return RecordSchedulingFailure(pod, now, &quota_exceeded_reasons_);
  auto result = allocator_.PlacePod(pod, now);
  if (const auto* reasons = std::get_if<allocator::Reasons>(&result)) {
    return RecordSchedulingFailure(pod, now, *reasons);
  }
  CommitPlacement(pod, std::get<allocator::Placement>(std::move(result)));
  return true;
}

bool PodAllocations::FitsQuotas(int pod) const {
  const PendingPod& pending = pending_pods_[pod];
  if (pending.is_scheduled) return true;
  return quota_.Allows(quota_usage_, pending.charge) &&
         (!pending.has_namespace_quota || namespace_quotas_.HasCapacityFor(pod));
}

bool PodAllocations::RecordSchedulingFailure(int pod, Instant now, allocator::Reasons reasons) {
  // Bounds memory use: in a large cluster, the reasons of thousands of pods can each change
  // thousands of times.
  constexpr size_t kMaxRecordedFailures = 16;
  if (std::exchange(pending_pods_[pod].last_reasons, reasons) == reasons) return false;
  std::vector<run_log::SchedulingFailure>& failures = pod_records_[pod].scheduling_failures;
  if (failures.size() < kMaxRecordedFailures || pending_pods_[pod].needs_history)
    failures.emplace_back();
  failures.back().time = now;
  failures.back().reasons = *reasons;
  return false;
}

void PodAllocations::CommitPlacement(int pod, allocator::Placement placement) {
  const scenario::Pod& spec = scenario_.pods[pod];
  run_log::Pod& pod_record = pod_records_[pod];
  pod_record.node = placement.node;
  for (int container = 0; container < std::ssize(placement.slices); ++container) {
    for (const scheduler::Slice& slice : placement.slices[container]) {
      pod_record.allocations.push_back({container,
                                        {placement.node, slice.device},
                                        static_cast<int>(slice.memory.whole_mib()),
                                        slice.cus,
                                        spec.cus.value_or(slice.mask)});
    }
  }
  PlacedPod& placed = placed_pods_[pod] = {std::move(placement)};
  UpdateQuotaUsage(
      placed, ComputeQuotaUsage(allocator::MakePodRequest(spec), placed.placement.slices, false));
  namespace_quotas_.ChargePod(pod, placed.placement.slices, false);
}

void PodAllocations::UpdateQuotaUsage(PlacedPod& placed, const scheduler::QuotaUsage& charge) {
  quota_usage_.memory_mib += charge.memory_mib - placed.charge.memory_mib;
  quota_usage_.cores += charge.cores - placed.charge.cores;
  placed.charge = charge;
}

void PodAllocations::SetHealth(scenario::GpuId gpu, bool healthy) {
  allocator_.SetHealth(gpu, healthy && scenario_.nodes[gpu.node].gpus[gpu.gpu].healthy);
}

void PodAllocations::FinishInit(int pod, Instant now) {
  allocator_.FinishInit(pod);
  const scenario::Pod& spec = scenario_.pods[pod];
  PlacedPod& placed = placed_pods_.at(pod);
  UpdateQuotaUsage(
      placed, ComputeQuotaUsage(allocator::MakePodRequest(spec), placed.placement.slices, true));
  namespace_quotas_.ChargePod(pod, placed.placement.slices, true);
  for (run_log::Allocation& device_allocation : pod_records_[pod].allocations) {
    if (spec.containers[device_allocation.container].init) device_allocation.released = now;
  }
}

void PodAllocations::RemovePod(int pod, Instant now) {
  allocator_.RemovePod(pod);
  if (const auto placed = placed_pods_.extract(pod)) UpdateQuotaUsage(placed.mapped(), {});
  namespace_quotas_.UnchargePod(pod);
  for (run_log::Allocation& device_allocation : pod_records_[pod].allocations) {
    device_allocation.released = device_allocation.released.value_or(now);
  }
}

backend::ContainerSpec PodAllocations::MakeContainerSpec(
    int pod, int container, const std::vector<backend::Device>& devices) const {
  const scenario::Pod& spec = scenario_.pods[pod];
  const scenario::Container& container_config = spec.containers[container];
  const allocator::Placement& placement = placed_pods_.at(pod).placement;
  const std::vector<scenario::Gpu>& gpus = scenario_.nodes[placement.node].gpus;
  backend::ContainerSpec container_spec{
      .name = spec.GetContainerName(container),
      .node = placement.node,
      .env = container_config.env,
      .interposed = !placement.slices[container].empty(),
      .needs_shared_dirs = spec.compute == scenario::ComputeMode::kTime,
      .smi = spec.smi,
      .processes = container_config.processes,
  };
  std::vector<scheduler::AssignedGpu> assigned_gpus;
  for (const scheduler::Slice& slice : placement.slices[container]) {
    const backend::Device& device = devices[slice.device];
    container_spec.gpus.push_back(slice.device);
    assigned_gpus.push_back({device.unique_id, slice.memory, slice.mask, device.shared_dir,
                             allocator::GetGeometry(gpus[slice.device]).cus_per_wgp});
  }
  scenario::StringMap env;
  if (!assigned_gpus.empty()) {
    env = scheduler::BuildContainerEnvironment(
        assigned_gpus, GetComputeLimit(spec, container_config.limits.cores,
                                       gpus[container_spec.gpus[0]], scenario_.cluster.counts_cus));
  }
  if (!placement.env.empty()) {
    for (const auto& [name, value] : placement.env[container]) {
      env.erase(name);
      if (value) env[name] = *value;
    }
  }
  // As in the kubelet, the pod's variables take precedence over the device plugin's.
  container_spec.env.merge(env);
  return container_spec;
}

backend::ContainerSpec PodAllocations::MakeDaemonContainerSpec(
    int node, const std::vector<backend::Device>& devices) const {
  backend::ContainerSpec spec{.name = scenario_.nodes[node].name,
                              .node = node,
                              .is_daemon = true,
                              .needs_shared_dirs = true,
                              .processes = scenario_.nodes[node].daemons};
  for (int gpu = 0; gpu < std::ssize(devices); ++gpu) {
    spec.env[std::string(scheduler::kSharedDirPrefix) + std::to_string(gpu)] =
        devices[gpu].shared_dir;
    spec.gpus.push_back(gpu);
  }
  return spec;
}

}  // namespace quotarig::runner
