// Creates each workload process's GPU activity log on a native runtime, and merges the logs into
// the run log afterwards.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "harness/backend/api/native_runtime.h"
#include "harness/backend/api/settings.h"
#include "harness/backend/host/usage_recorder.h"
#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/scenario.h"
#include "harness/workload/protocol/gpu_activity_log.h"

namespace quotarig::backend {

class ActivityLogs {
 public:
  // Calibrates the scenario's kernels on each GPU, unless cached. `assigned_gpus` comes from
  // AssignPhysicalGpus. `scenario` and `settings` must outlive this object. Throws
  // std::runtime_error.
  ActivityLogs(const scenario::Scenario& scenario, const Settings& settings,
               std::vector<const PhysicalGpu*> assigned_gpus);

  // Creates the log of a `steps` process whose container has `gpus`. Returns its file descriptor.
  int CreateLog(run_log::ProcessId process, std::span<const int> gpus);

  // Adds kernels, memory usage and CUs to the run log, and marks the data that is unavailable.
  // REQUIRES: all processes have ended and their end times are in the run log.
  void MoveResultsInto(run_log::RunLog& run_log);

 private:
  struct ProcessLog {
    workload::GpuActivityLogFile file;
    std::vector<int> gpus;  // node GPU index for each GPU index in the log
  };
  struct MergedActivity;

  void CalibrateKernels();
  void WarnAboutShortKernels(std::span<const workload::LaunchRequest> launches);
  void ReadProcessLog(run_log::ProcessId id, run_log::Process& process, MergedActivity& activity);

  const scenario::Scenario& scenario_;
  const Settings& settings_;
  const std::vector<const PhysicalGpu*> assigned_gpus_;
  std::vector<float> memory_bounds_;
  std::vector<std::vector<workload::KernelCalibration>> calibrations_;  // per GPU, sorted by shape
  std::map<run_log::ProcessId, ProcessLog> process_logs_;
  UsageRecorder usage_;
};

}  // namespace quotarig::backend
