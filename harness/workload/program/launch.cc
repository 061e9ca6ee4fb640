#include <cstdint>
#include <utility>

#include "abi/timed_kernels.h"
#include "abi/work_kernels.h"
#include "harness/workload/program/hip_steps.h"
#include "harness/workload/protocol/launch_batches.h"

namespace quotarig::workload {
namespace {

// Thousands of workgroups per CU on the largest GPU, so that the partly filled last wave is
// negligible.
constexpr uint32_t kSaturatingGridSize = 1 << 20;

// Executes the batches of a `launch` step on HIP. With `graph`, each batch is one graph launch.
class BatchLauncher {
 public:
  BatchLauncher(const scenario::Launch& launch, int gpu, HipThread& thread, System& system)
      : launch_(launch),
        system_(system),
        thread_(thread),
        gpu_(gpu),
        api_(thread.resource_cache().GetApi()),
        function_(thread.resource_cache().gpu_tracker()
                      ? nullptr
                      : thread.resource_cache().GetFunction(gpu, launch.kernel)),
        stream_(thread.resource_cache().GetStream(gpu, thread.thread_slot(), launch.stream,
                                                  launch.stream_options)),
        launch_count_(launch.repeat.duration ? UINT64_MAX : launch.repeat.count) {
    if (IsDoubleBuffered(launch_count_, launch.depth)) {
      events_ = thread.resource_cache().GetEvents(gpu, thread.thread_slot());
    }
    // Other threads may use a named stream, and their launches must not be captured too.
    if (launch.graph) {
      capture_stream_ = launch.stream.empty()
                            ? stream_
                            : thread.resource_cache().GetStream(gpu, thread.thread_slot());
    }
    if (RealGpuTracker* gpu_tracker = thread.resource_cache().gpu_tracker()) {
      real_kernel_ = gpu_tracker->PrepareKernel(api_, gpu, ToLaunchRequest(launch));
      tracker_.emplace(gpu_tracker->TrackStream(api_, gpu, stream_));
    }
    if (launch.repeat.duration) deadline_ = SaturatingAdd(system.Now(), *launch.repeat.duration);
  }

  void Run() {
    if (launch_.repeat.duration == Duration::zero()) return;
    try {
      RunLaunchBatches(launch_count_, launch_.depth, *this);
    } catch (const HipFailure&) {
      // The step may expect this failure, so drain the stream before the next step starts.
      if (in_flight_ > 0 && api_.hipStreamSynchronize.TryCall(stream_) == hip::Status::kSuccess) {
        RecordCompleted(in_flight_);
      }
      throw;
    }
  }

  void LaunchBatch(uint64_t count) {
    if (launch_.graph) {
      const auto capture = [&] { return CaptureBatch(count); };
      api_.hipGraphLaunch(
          thread_.resource_cache().GetGraph(gpu_, thread_.thread_slot(), &launch_, count, capture),
          stream_);
      RecordLaunched(count);
    } else {
      for (uint64_t i = 0; i < count; ++i) {
        LaunchOne(stream_);
        RecordLaunched(1);
      }
    }
  }

  void RecordEvent(size_t event_index) { api_.hipEventRecord(events_[event_index], stream_); }

  void WaitForEvent(size_t event_index, uint64_t kernel_count) {
    api_.hipEventSynchronize(events_[event_index]);
    RecordCompleted(kernel_count);
  }

  void Synchronize() {
    const uint64_t count = std::exchange(in_flight_, 0);
    if (count == 0) return;
    api_.hipStreamSynchronize(stream_);
    if (tracker_) tracker_->RecordCompleted(count);
  }

  bool IsDeadlineReached() const { return deadline_ && system_.Now() >= *deadline_; }

 private:
  hip::GraphExec CaptureBatch(uint64_t count) {
    return CaptureGraph(api_, capture_stream_, [&] {
      for (uint64_t i = 0; i < count; ++i) LaunchOne(capture_stream_);
    });
  }

  void LaunchOne(hip::Stream stream) const {
    if (real_kernel_) return real_kernel_->Launch(stream);
    LaunchTimedKernel(api_, function_, launch_.workgroups.value_or(0), launch_.time, stream);
  }

  void RecordLaunched(uint64_t count) {
    in_flight_ += count;
    if (tracker_) tracker_->RecordLaunched(ToLaunchRequest(launch_), count);
  }

  void RecordCompleted(uint64_t count) {
    in_flight_ -= count;
    if (tracker_) tracker_->RecordCompleted(count);
  }

  const scenario::Launch& launch_;
  System& system_;
  HipThread& thread_;
  int gpu_;
  const HipApi& api_;
  hip::Function function_;
  hip::Stream stream_;
  hip::Stream capture_stream_ = nullptr;
  uint64_t launch_count_;
  EventPair events_{};
  std::optional<Instant> deadline_;
  std::optional<RealKernel> real_kernel_;  // this and `tracker_` are set only for real GPUs
  std::optional<StreamTracker> tracker_;
  uint64_t in_flight_ = 0;  // launched and not known to have completed
};

}  // namespace

void LaunchTimedKernel(const HipApi& api, hip::Function function, uint32_t workgroups,
                       Duration time, hip::Stream stream) {
  const uint32_t grid = workgroups != 0 ? workgroups : kSaturatingGridSize;
  // A dispatch counts its work-items in 32 bits.
  const uint32_t workgroup_size = grid <= UINT32_MAX / abi::kThreadsPerWorkgroup
                                      ? abi::kThreadsPerWorkgroup
                                      : UINT32_MAX / grid;
  abi::TimedKernelArguments arguments{.nanoseconds = static_cast<uint64_t>(time.count())};
  LaunchFunction(api, function, grid, workgroup_size, stream, &arguments, sizeof arguments);
}

hip::GraphExec CaptureGraph(const HipApi& api, hip::Stream stream,
                            const std::function<void()>& launch) {
  hip::Graph graph = nullptr;
  api.hipStreamBeginCapture(stream, hip::CaptureMode::kRelaxed);
  try {
    launch();
  } catch (const HipFailure&) {
    api.hipStreamEndCapture.TryCall(stream, &graph);
    throw;
  }
  api.hipStreamEndCapture(stream, &graph);
  return api.hipGraphInstantiate.CallForResult(graph, nullptr, nullptr, size_t{0});
}

void LaunchKernels(const scenario::Launch& launch, std::optional<int> gpu, HipThread& thread,
                   System& system) {
  BatchLauncher(launch, thread.ActivateDevice(gpu), thread, system).Run();
}

}  // namespace quotarig::workload
