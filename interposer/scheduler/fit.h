// The scheduler's part of allocation: chooses the GPUs of a node for a container. It only counts
// CUs; CuAllocator chooses them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "interposer/scheduler/cu_allocator.h"
#include "interposer/scheduler/preferences.h"
#include "interposer/scheduler/reasons.h"
#include "interposer/scheduler/request.h"
#include "interposer/scheduler/resource_usage.h"

namespace quotarig::scheduler {

// From 0 for an idle GPU or node to 30 for a full one, at equal weights. Single precision, as in
// HAMi, so that the same GPUs tie.
float ComputeScore(const ResourceUsage& allocated, const ResourceUsage& capacity,
                   const ScoringWeights& weights = {});

// Returns the MiB that `request` needs on a GPU with `total_mib`.
int64_t ComputeMemoryDemand(const ContainerRequest& request, int64_t total_mib);

// A Device with the derived values that FitContainer needs.
struct SchedulableGpu {
  SchedulableGpu(Device registered, double overcommit, const Policies& policies);

  // Returns the resources that `request` would use on this GPU.
  ResourceUsage ComputeDemand(const ContainerRequest& request) const;

  bool is_amd;
  bool is_balanced;
  bool counts_cus;
  ResourceUsage capacity;
  Device device;
  std::string lower_case_type;
};

// The GPUs of a node and their allocations. The spans are parallel.
struct NodeView {
  std::span<const SchedulableGpu> gpus;
  std::span<const ResourceUsage> allocated;
  std::span<const CuAllocator> cu_allocators;
};

// Sets `chosen` to the indices of the container's GPUs, in allocation order. If `request` does not
// fit, adds to `reasons` and returns false. A GPU whose FitQuality is below `min_quality` is
// rejected with kCardInsufficientCore.
bool FitContainer(const NodeView& node, const ContainerRequest& request,
                  const Preferences& preferences, FitQuality min_quality, std::vector<int>& chosen,
                  Reasons& reasons);

}  // namespace quotarig::scheduler
