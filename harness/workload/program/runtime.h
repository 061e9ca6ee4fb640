// The modules, streams, events, graphs and pools that steps use implicitly. Each is created on
// first use and cached. Failed HIP calls throw HipFailure.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "harness/scenario/model/step.h"
#include "harness/workload/program/hip_api.h"
#include "harness/workload/program/kernel_code.h"
#include "harness/workload/program/real_gpu_tracker.h"
#include "harness/workload/program/system.h"

namespace quotarig::workload {

using EventPair = std::array<hip::Event, 2>;

// The HIP objects of one process. Thread-safe. A forked child needs a new instance.
class HipResourceCache {
 public:
  // `kernels` lists every kernel that the process may launch.
  HipResourceCache(System& system, std::vector<int> kernels);

  // Loads the HIP library on first use.
  const HipApi& GetApi();

  // Returns null if the GPUs are simulated.
  RealGpuTracker* gpu_tracker() { return gpu_tracker_ ? &*gpu_tracker_ : nullptr; }

  // Per-thread streams and events belong to a thread slot, which later threads reuse. So a repeated
  // `parallel` step creates its queues only once.
  int AcquireThreadSlot();
  void ReleaseThreadSlot(int thread_slot);

  // REQUIRES: `gpu` is the calling thread's current device.
  hip::Function GetFunction(int gpu, int kernel);
  // Returns the stream `name`, or the thread slot's stream of `kind` if `name` is empty. Throws
  // std::runtime_error if the named stream was created with a different `kind`.
  hip::Stream GetStream(int gpu, int thread_slot, const std::string& name = {},
                        const scenario::StreamOptions& kind = {});
  EventPair GetEvents(int gpu, int thread_slot);

  // Returns the thread slot's graph of `count` launches for `source`, which identifies a step or a
  // line of one. Calls `capture` on first use.
  hip::GraphExec GetGraph(int gpu, int thread_slot, const void* source, uint64_t count,
                          const std::function<hip::GraphExec()>& capture);

  // Returns the process's memory pool, whose release threshold is unlimited.
  hip::MemPool GetPool(int gpu);
  void InvalidatePool(int gpu);

  // Discards the cached objects of `gpu`. Call after hipDeviceReset.
  void HandleDeviceReset(int gpu);

 private:
  struct CachedStream {
    scenario::StreamOptions kind;
    hip::Stream stream;
  };

  struct DeviceResources {
    hip::Module module = nullptr;
    std::map<int, hip::Function> functions;
    std::map<std::string, CachedStream> named_streams;
    std::map<int, std::vector<CachedStream>> thread_streams;
    std::map<int, EventPair> events;
    std::map<std::tuple<int, const void*, uint64_t>, hip::GraphExec> graphs;
    hip::MemPool pool = nullptr;
  };

  hip::Module LoadModule(const HipApi& api, int gpu);

  System& system_;
  const std::vector<int> kernels_;
  std::optional<RealGpuTracker> gpu_tracker_;

  std::mutex mutex_;
  std::optional<HipApi> api_;
  std::map<std::string, KernelCode> code_;  // by gfx name; the runtime may read it at any time
  std::map<int, DeviceResources> gpus_;
  std::set<int> used_thread_slots_;
};

// One thread's slot and current device.
//
// A step's `gpu` applies only to that step, but the device is restored lazily, when a later step
// needs it. Before ROCm 7 every call overwrites the last error, so restoring it immediately would
// hide the step's failure from a following hipGetLastError.
class HipThread {
 public:
  // A new thread is on GPU 0, as in HIP.
  explicit HipThread(HipResourceCache& runtime)
      : runtime_(runtime), thread_slot_(runtime.AcquireThreadSlot()) {}
  // For the thread of a child process that `parent` forked.
  HipThread(HipResourceCache& runtime, const HipThread& parent);
  HipThread(const HipThread&) = delete;
  HipThread& operator=(const HipThread&) = delete;
  ~HipThread() { runtime_.ReleaseThreadSlot(thread_slot_); }

  HipResourceCache& resource_cache() const { return runtime_; }
  int thread_slot() const { return thread_slot_; }

  // Returns the step's `gpu`, or the default device if it is unset.
  int ResolveDevice(std::optional<int> gpu) const { return gpu.value_or(default_device_); }

  // Makes ResolveDevice(gpu) the current device and returns it.
  int ActivateDevice(std::optional<int> gpu);

  // Returns the thread's stream on ResolveDevice(gpu), and leaves the default device current.
  hip::Stream GetThreadStream(std::optional<int> gpu);

  // Calls hipSetDevice and makes `gpu` the default for steps without a `gpu` key.
  void SetDefaultDevice(int gpu);

 private:
  void SetDevice(int gpu);

  HipResourceCache& runtime_;
  int thread_slot_;
  int default_device_ = 0;
  std::optional<int> current_device_ = 0;  // unset if unknown
};

}  // namespace quotarig::workload
