#include "interposer/scheduler/fit.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "interposer/scheduler/topology.h"

namespace quotarig::scheduler {
namespace {

std::optional<Reason> FindRejectionReason(const NodeView& node, int gpu,
                                          const ContainerRequest& request,
                                          const Preferences& preferences, FitQuality min_quality) {
  using enum Reason;
  const SchedulableGpu& schedulable_gpu = node.gpus[gpu];
  const ResourceUsage& allocated = node.allocated[gpu];
  if (!schedulable_gpu.device.healthy) return kCardNotHealth;
  if (preferences.has_selector) {
    if (!preferences.AllowsType(schedulable_gpu.lower_case_type)) return kCardTypeMismatch;
    if (!preferences.AllowsId(schedulable_gpu.device.id)) return kCardUuidMismatch;
  }
  if (allocated.slots >= schedulable_gpu.capacity.slots) return kCardTimeSlicingExhausted;
  if (preferences.exclusive && allocated.slots > 0) return kExclusiveDeviceAllocateConflict;
  const ResourceUsage demand = schedulable_gpu.ComputeDemand(request);
  if (allocated.memory_mib + demand.memory_mib > schedulable_gpu.capacity.memory_mib) {
    return kCardInsufficientMemory;
  }
  if (allocated.cus + demand.cus > schedulable_gpu.capacity.cus ||
      demand.cus > schedulable_gpu.device.geometry.cus ||
      node.cu_allocators[gpu].EvaluateFit(demand, allocated) < min_quality) {
    return kCardInsufficientCore;
  }
  return std::nullopt;
}

// Higher is tried first.
double ComputeRank(GpuSortKey key, const SchedulableGpu& schedulable_gpu,
                   const ResourceUsage& allocated, const ScoringWeights& weights) {
  switch (key) {
    case GpuSortKey::kHighScore:
      return ComputeScore(allocated, schedulable_gpu.capacity, weights);
    case GpuSortKey::kLowScore:
      return -ComputeScore(allocated, schedulable_gpu.capacity, weights);
    case GpuSortKey::kFewUsers:
      return -static_cast<double>(allocated.slots);
    case GpuSortKey::kHighNuma:
      return schedulable_gpu.device.numa;
    case GpuSortKey::kLowNuma:
      return -static_cast<double>(schedulable_gpu.device.numa);
    case GpuSortKey::kHighIndex:
      return schedulable_gpu.device.index;
  }
  return 0;
}

// Moves the `count` most preferred GPUs to the front of `gpus`, in order.
void SortGpus(const NodeView& node, const Preferences& preferences, std::vector<int>& gpus,
              ptrdiff_t count) {
  std::partial_sort(gpus.begin(), gpus.begin() + count, gpus.end(), [&](int a, int b) {
    for (const GpuSortKey key : preferences.gpu_order) {
      const double rank_a = ComputeRank(key, node.gpus[a], node.allocated[a], preferences.weights);
      const double rank_b = ComputeRank(key, node.gpus[b], node.allocated[b], preferences.weights);
      if (rank_a != rank_b) return rank_a > rank_b;
    }
    return a > b;
  });
}

bool FitConnected(const NodeView& node, const ContainerRequest& request,
                  const Preferences& preferences, FitQuality min_quality, std::vector<int>& chosen,
                  Reasons& reasons) {
  std::vector<int> order;
  for (int gpu = 0; gpu < std::ssize(node.gpus); ++gpu) {
    if (node.gpus[gpu].is_amd) order.push_back(gpu);
  }
  SortGpus(node, preferences, order, std::ssize(order));
  std::vector<Candidate> candidates;
  candidates.reserve(order.size());
  for (const int gpu : order) {
    candidates.push_back({gpu, &node.gpus[gpu].device,
                          FindRejectionReason(node, gpu, request, preferences, min_quality)});
  }
  return ChooseConnected(std::move(candidates), request.gpus, preferences, chosen, reasons);
}

}  // namespace

float ComputeScore(const ResourceUsage& allocated, const ResourceUsage& capacity,
                   const ScoringWeights& weights) {
  if (capacity.slots == 0 || capacity.cus == 0 || capacity.memory_mib == 0) return 0;
  const auto fraction = [](int64_t used, int64_t total) {
    return static_cast<float>(used) / static_cast<float>(total);
  };
  return 10 * (weights.slots * fraction(allocated.slots, capacity.slots) +
               weights.cus * fraction(allocated.cus, capacity.cus) +
               weights.memory * fraction(allocated.memory_mib, capacity.memory_mib));
}

int64_t ComputeMemoryDemand(const ContainerRequest& request, int64_t total_mib) {
  if (request.memory_mib > 0) return *request.memory_mib;
  if (request.memory_percent > 0) {
    return std::max<int64_t>(1, total_mib * *request.memory_percent / 100);
  }
  return total_mib;
}

SchedulableGpu::SchedulableGpu(Device registered, double overcommit, const Policies& policies)
    : is_amd(ToLowerCase(registered.type).find("amd") != std::string::npos),
      is_balanced(policies.cu == CuPolicy::kBalanced),
      counts_cus(policies.counts_cus),
      capacity{.slots = ApplyOvercommit(registered.slots, overcommit),
               .cus = ApplyOvercommit(registered.geometry.cus, overcommit),
               .memory_mib = ApplyOvercommit(static_cast<int64_t>(registered.memory.whole_mib()),
                                             overcommit)},
      device(std::move(registered)),
      lower_case_type(ToLowerCase(device.type)) {}

ResourceUsage SchedulableGpu::ComputeDemand(const ContainerRequest& request) const {
  const Geometry& geometry = device.geometry;
  const int wgp_size = geometry.cus_per_wgp;
  int requested_centi_cus =
      request.cores ? *request.cores * (counts_cus ? 100 : geometry.cus) : 100 * geometry.cus;
  requested_centi_cus =
      std::max(requested_centi_cus, 100 * (is_balanced ? wgp_size * geometry.xcds : 1));
  int cus = requested_centi_cus / 100;
  // The balanced policy does its own rounding, at no cost in capacity.
  if (wgp_size > 1 && !is_balanced && cus < geometry.cus) {
    cus = std::min((cus + wgp_size - 1) / wgp_size * wgp_size, geometry.cus);
  }
  return {1, cus, ComputeMemoryDemand(request, static_cast<int64_t>(device.memory.whole_mib())),
          requested_centi_cus};
}

bool FitContainer(const NodeView& node, const ContainerRequest& request,
                  const Preferences& preferences, FitQuality min_quality, std::vector<int>& chosen,
                  Reasons& reasons) {
  chosen.clear();
  if (request.gpus == 0) return true;
  if (std::ranges::count_if(node.gpus, &SchedulableGpu::is_amd) < request.gpus) {
    reasons.Add(Reason::kNodeInsufficientDevice);
    return false;
  }

  // HAMi sorts and then filters. The outcome is the same, and a full node costs no sort this way.
  Reasons rejection_reasons;
  for (int gpu = 0; gpu < std::ssize(node.gpus); ++gpu) {
    if (!node.gpus[gpu].is_amd) continue;
    if (const std::optional<Reason> reason =
            FindRejectionReason(node, gpu, request, preferences, min_quality)) {
      rejection_reasons.Add(*reason);
    } else {
      chosen.push_back(gpu);
    }
  }
  const auto has_links = [](const SchedulableGpu& schedulable_gpu) {
    return schedulable_gpu.device.xgmi_peers != 0;
  };
  if (request.gpus > 1 && !chosen.empty() &&
      (preferences.requires_same_numa || preferences.requires_links ||
       (preferences.is_topology_aware && std::ranges::any_of(node.gpus, has_links)))) {
    return FitConnected(node, request, preferences, min_quality, chosen, reasons);
  }
  if (std::ssize(chosen) < request.gpus) {
    reasons.Add(rejection_reasons);
    if (!chosen.empty()) reasons.Add(Reason::kAllocatedCardsInsufficientRequest);
    return false;
  }
  SortGpus(node, preferences, chosen, request.gpus);
  chosen.resize(request.gpus);
  return true;
}

}  // namespace quotarig::scheduler
