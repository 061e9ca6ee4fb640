// Converts a scenario's kernels into launches of the work kernel in kernels.hip.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

#include "abi/work_kernels.h"
#include "base/time.h"
#include "harness/scenario/model/step.h"

namespace quotarig::workload {

// Returns the source text of kernels.hip, with its header expanded.
std::string_view GetKernelSource();

// The parameters of one kernel launch, as a step specifies them.
struct LaunchRequest {
  int kernel = 0;  // index into Scenario::kernels
  Duration time{};
  std::optional<uint32_t> workgroups;
};

LaunchRequest ToLaunchRequest(const scenario::Launch& launch);
// REQUIRES: line.kind is kKernel.
LaunchRequest ToLaunchRequest(const scenario::LaunchList::Entry& line);

// Launches with the same shape differ only in their round counts, and their duration is linear in
// those.
struct LaunchShape {
  uint32_t workgroups = 0;
  float memory_bound = 0;

  auto operator<=>(const LaunchShape&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Chooses the workgroup count of a launch that does not specify `workgroups`.
struct GridPolicy {
  uint32_t cu_count = 0;
  Duration min_workgroup_time{};  // a shorter workgroup is mostly overhead

  uint32_t ComputeWorkgroupCount(Duration time) const;
};

LaunchShape ComputeLaunchShape(const LaunchRequest& request, float memory_bound,
                               const GridPolicy& policy);

// The measured timing of one shape, running alone on a whole GPU.
struct KernelCalibration {
  LaunchShape shape;
  Duration overhead{};  // of a launch with no rounds
  double compute_per_ns = 0;
  double memory_per_ns = 0;

  // Returns the rounds that make a launch take `time`; zero if `time` <= `overhead`.
  abi::Rounds ComputeRounds(Duration time) const;
};

}  // namespace quotarig::workload
