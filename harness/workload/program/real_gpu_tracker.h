// Support for real GPUs: launches kernels that do calibrated work, and logs the activity that the
// GPU model would otherwise record.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "harness/workload/program/block_table.h"
#include "harness/workload/program/kernel_launcher.h"
#include "harness/workload/program/system.h"
#include "harness/workload/protocol/gpu_activity_log.h"

namespace quotarig::workload {

// A kernel launch calibrated for one GPU.
struct RealKernel {
  void Launch(hip::Stream stream) const { launcher->LaunchWork(stream, workgroups, rounds); }

  KernelLauncher* launcher;
  uint32_t workgroups;
  abi::Rounds rounds;
};

// Logs the kernels that one execution of a step launches on one stream.
class StreamTracker {
 public:
  // `entry_template` supplies the GPU and stream of each entry.
  StreamTracker(const GpuActivityLog& activity_log, System& system,
                const GpuActivityEntry& entry_template)
      : activity_log_(activity_log), system_(system), entry_template_(entry_template) {}

  // Call after the launch returns, because a limiter may block inside it.
  void RecordLaunched(const LaunchRequest& request, uint64_t count = 1);
  // Logs the oldest `count` kernels as complete. The time since the previous completion, or since
  // the stream was idle, is divided among them in proportion to their nominal durations.
  void RecordCompleted(uint64_t count = UINT64_MAX);

 private:
  const GpuActivityLog& activity_log_;
  System& system_;
  const GpuActivityEntry entry_template_;
  std::deque<GpuActivityEntry> in_flight_;
  Instant interval_start_;
};

// Thread-safe. A forked child needs a new instance. `gpu` is always a HIP device index.
class RealGpuTracker {
 public:
  RealGpuTracker(const GpuActivityLog& activity_log, System& system)
      : activity_log_(activity_log), system_(system) {}

  // These load the module, allocate the buffer and probe the stream on first use. REQUIRES: `gpu`
  // is the current device.
  RealKernel PrepareKernel(const HipApi& api, int gpu, const LaunchRequest& request);
  StreamTracker TrackStream(const HipApi& api, int gpu, hip::Stream stream);

  // Logs the memory effect of a successful `call` that created or used `block`. `api` may be null.
  void RecordCall(const HipApi* api, int gpu, scenario::RuntimeFunction call, const Block& block);

  // Call after hipDeviceReset.
  void HandleDeviceReset(int gpu);
  // Call before the process exits or execs. Logs all its allocations as freed.
  void PrepareForExit();

 private:
  struct Device {
    std::optional<KernelLauncher> launcher;
    std::map<hip::Stream, uint32_t> streams;  // the number of each probed stream
  };
  struct TrackedAllocation {
    int gpu;
    uint32_t log_gpu_index;
    Bytes size;
  };

  Device& GetDevice(const HipApi& api, int gpu);
  uint32_t GetLogGpuIndex(const HipApi* api, int gpu);
  void RecordFree(std::map<void*, TrackedAllocation>::iterator block);

  const GpuActivityLog& activity_log_;
  System& system_;
  // A copy: given an address in a mapped file, HIP would try to open that file by name.
  const std::string code_{activity_log_.kernel_config().code_object};
  std::mutex mutex_;
  std::map<int, Device> devices_;
  std::map<int, uint32_t> log_gpu_indices_;
  std::map<void*, TrackedAllocation> allocations_;
  uint32_t stream_count_ = 0;
};

}  // namespace quotarig::workload
