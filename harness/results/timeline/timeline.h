// A run log grouped by GPU and client. The HTML report and the trace are both generated from it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::timeline {

// Valid from `time` until the next sample.
struct MemorySample {
  Instant time;
  Bytes allocated;
};

struct Quota {
  Bytes memory;
  double share = 0;  // in percent
  scenario::ComputeMode compute = scenario::ComputeMode::kMask;
  CuMask allocated_cus;  // empty if it has no mask
  CuMask effective_cus;  // results::AllocationInterval::cus
};

// One container or node daemon on one GPU.
struct GpuClient {
  std::string name;
  std::optional<int> pod;
  run_log::GpuId gpu;
  Instant from;
  Instant to;
  std::optional<Quota> quota;         // unset if it has no allocation on `gpu`
  std::vector<MemorySample> memory;   // of all its processes
  run_log::MissingData missing_data;  // of any of its processes; incomplete sums are not shown
};

// A row of non-overlapping kernels. A queue has one track, unless a forked child reuses its number.
struct KernelTrack {
  int client_index = 0;
  run_log::ProcessId process = 0;
  uint32_t queue = 0;
};

struct Marker {
  Instant time;
  std::string text;
};

// `scenario_spec` and `source_log` must outlive it.
struct Timeline {
  Timeline(const scenario::Scenario& scenario_spec, const run_log::RunLog& source_log);

  std::string GetGpuName(run_log::GpuId gpu) const;
  std::string GetTrackName(const KernelTrack& track) const;

  const scenario::Scenario& scenario;
  const run_log::RunLog& log;
  std::vector<GpuClient> clients;
  std::vector<KernelTrack> tracks;
  std::vector<uint32_t> kernel_tracks;  // the track index of each of RunLog::kernels
  std::vector<Marker> markers;          // events, crashes and the abort, in order of time
};

}  // namespace quotarig::timeline
