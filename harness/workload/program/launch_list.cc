#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "harness/workload/program/hip_steps.h"

namespace quotarig::workload {
namespace {

class LaunchListExecutor {
  using Line = scenario::LaunchList::Entry;
  using Kind = Line::Kind;

 public:
  // Creates all streams and graphs up front, so that their cost does not distort the pauses.
  LaunchListExecutor(std::span<const Line> lines, int gpu, HipThread& thread, System& system)
      : lines_(lines),
        gpu_(gpu),
        thread_slot_(thread.thread_slot()),
        runtime_(thread.resource_cache()),
        api_(runtime_.GetApi()),
        system_(system) {
    streams_[0].stream = runtime_.GetStream(gpu_, thread_slot_);
    for (const Line& line : lines_) {
      if (line.kind == Kind::kKernel) LoadKernel(line);
      if (line.kind == Kind::kPause) has_pauses_ = true;
      if (line.kind == Kind::kStream && !streams_.contains(line.index)) {
        // Stream names in scenarios cannot contain a slash, so this cannot collide.
        const std::string name = std::to_string(thread_slot_) + "/" + std::to_string(line.index);
        streams_[line.index].stream = runtime_.GetStream(gpu_, thread_slot_, name);
      }
    }
    for (const Line& line : lines_) {
      if (line.kind == Kind::kGraph) GetOrCaptureGraph(line);
    }
    if (RealGpuTracker* gpus = runtime_.gpu_tracker()) {
      for (auto& [number, state] : streams_)
        state.tracker.emplace(gpus->TrackStream(api_, gpu_, state.stream));
    }
  }

  void Run() {
    try {
      ExecuteLines();
    } catch (const HipFailure&) {
      // The step may expect this failure, so drain the streams before the next step starts.
      for (const auto& [number, state] : streams_) {
        if (state.busy) api_.hipStreamSynchronize.TryCall(state.stream);
      }
      throw;
    }
  }

 private:
  struct StreamState {
    hip::Stream stream = nullptr;
    bool busy = false;
    std::optional<StreamTracker> tracker;  // only for real GPUs

    void RecordLaunched(std::span<const Line> kernels) {
      busy = true;
      if (!tracker) return;
      for (const Line& kernel : kernels) tracker->RecordLaunched(ToLaunchRequest(kernel));
    }
  };

  void ExecuteLines() {
    StreamState* state = &streams_[0];
    Instant resume_time = has_pauses_ ? system_.Now() : kStartTime;
    for (size_t i = 0; i < lines_.size(); ++i) {
      const Line& line = lines_[i];
      switch (line.kind) {
        case Kind::kKernel:
          Launch(line, state->stream);
          state->RecordLaunched(lines_.subspan(i, 1));
          break;
        case Kind::kGraph:
          api_.hipGraphLaunch(GetOrCaptureGraph(line), state->stream);
          state->RecordLaunched(lines_.subspan(i + 1, line.index));
          i += line.index;
          break;
        case Kind::kStream:
          state = &streams_[line.index];
          break;
        case Kind::kPause:
          resume_time = SaturatingAdd(resume_time, line.time);
          system_.SleepUntil(resume_time);
          break;
        case Kind::kSync:
          SynchronizeStreams();
          if (has_pauses_) resume_time = system_.Now();
          break;
      }
    }
    SynchronizeStreams();
  }

  void SynchronizeStreams() {
    for (auto& [number, state] : streams_) {
      if (std::exchange(state.busy, false)) api_.hipStreamSynchronize(state.stream);
      if (state.tracker) state.tracker->RecordCompleted();
    }
  }

  void LoadKernel(const Line& line) {
    if (RealGpuTracker* gpus = runtime_.gpu_tracker()) {
      real_kernels_.emplace(&line, gpus->PrepareKernel(api_, gpu_, ToLaunchRequest(line)));
      return;
    }
    if (line.index >= std::ssize(functions_)) functions_.resize(line.index + 1);
    hip::Function& function = functions_[line.index];
    if (function == nullptr) function = runtime_.GetFunction(gpu_, line.index);
  }

  // REQUIRES: the graph's kernels are loaded, because `runtime_` is locked during the capture.
  hip::GraphExec GetOrCaptureGraph(const Line& line) {
    return runtime_.GetGraph(gpu_, thread_slot_, &line, line.index, [&] {
      return CaptureGraph(api_, streams_[0].stream, [&] {
        for (const Line& kernel : std::span(&line + 1, line.index))
          Launch(kernel, streams_[0].stream);
      });
    });
  }

  void Launch(const Line& line, hip::Stream stream) const {
    if (!real_kernels_.empty()) return real_kernels_.at(&line).Launch(stream);
    LaunchTimedKernel(api_, functions_[line.index], line.workgroups, line.time, stream);
  }

  const std::span<const Line> lines_;
  const int gpu_;
  const int thread_slot_;
  HipResourceCache& runtime_;
  const HipApi& api_;
  System& system_;
  std::vector<hip::Function> functions_;            // by kernel
  std::map<const Line*, RealKernel> real_kernels_;  // replaces `functions_` for real GPUs
  std::map<int, StreamState> streams_;              // by stream number
  bool has_pauses_ = false;
};

}  // namespace

void ExecuteLaunchList(const scenario::LaunchList& launches, std::optional<int> gpu,
                       HipThread& thread, System& system) {
  LaunchListExecutor(launches.entries, thread.ActivateDevice(gpu), thread, system).Run();
}

}  // namespace quotarig::workload
