// The microbenchmarks of a calibration. One definition gives both the scenario that measures a
// microbenchmark on a backend and the model's prediction for it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/time.h"
#include "harness/scenario/document/bundle.h"
#include "sim/device_profile.h"
#include "sim/kernel.h"

namespace quotarig::calibrate {

enum class Action : uint8_t { kLaunch, kCopyIn, kCopyOut, kFill, kAllocate, kFree };

// One iteration of a microbenchmark.
struct Workload {
  Action action = Action::kLaunch;
  Bytes size;  // for all but a launch

  sim::Kernel kernel;
  uint32_t count = 1;
  uint32_t depth = 1;
  int first_cu = 0;
  int cus = 0;  // 0 for no mask
  sim::Priority priority = sim::Priority::kNormal;
};

// How an iteration time is reduced to a data point. Ratios and differences cancel any error in the
// calibrated duration of real kernels.
enum class Reduction : uint8_t {
  kReference,  // no data point: the baseline for others
  kSpeed,      // in percent of the reference's
  kTime,       // per kernel or call
  kExtraTime,  // the same, minus the reference's
  kRate,       // bytes per second
};

// The parameters that a data point constrains. Groups are fitted in this order, each with the
// earlier ones fixed.
enum class ParameterGroup : uint8_t { kDispatch, kAllocate, kFree, kKernels, kHostLink, kMemory };

struct Microbenchmark {
  std::string name;  // unique; also that of its sequence
  ParameterGroup parameter_group = ParameterGroup::kKernels;
  Reduction reduction = Reduction::kSpeed;
  std::string reference;
  Workload workload;
};

// One microbenchmark, two that launch concurrently, or an allocation that alternates with its free.
using BenchmarkGroup = std::vector<Microbenchmark>;

struct Sweep {
  std::string name;
  std::vector<BenchmarkGroup> groups;
};

// Returns sweeps scaled to the memory size and CU topology of `gpu_profile`.
std::vector<Sweep> MakeSweeps(const sim::DeviceProfile& gpu_profile);

// Returns one scenario with one pod, in which each microbenchmark is a sequence.
scenario::Bundle MakeSweepScenario(const Sweep& sweep,
                                   std::shared_ptr<const sim::DeviceProfile> gpu_profile);

}  // namespace quotarig::calibrate
