#include "harness/tools/calibrate/predict.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "harness/workload/protocol/launch_batches.h"
#include "sim/execution_rates.h"
#include "sim/queue.h"

namespace quotarig::calibrate {
namespace {

// A host thread and its stream. Submits the commands that the fake HIP library would.
class Stream final : private sim::Queue::Listener {
 public:
  Stream(sim::Gpu& gpu, const Workload& workload) : gpu_(gpu), queue_(gpu, *this, {}) {
    if (workload.cus > 0) {
      queue_.SetMask(CuMask::FirstN(workload.first_cu + workload.cus)
                         .Without(CuMask::FirstN(workload.first_cu)));
    }
    queue_.SetPriority(workload.priority);
  }

  Instant now() const { return now_; }

  void Submit(const decltype(sim::Command::work)& work) { Push(work, gpu_.profile().launch_cost); }
  // Returns the value to pass to WaitForEvent().
  uint64_t RecordEvent() { return Push(sim::Barrier{}, gpu_.profile().barrier_cost); }

  void WaitForEvent(uint64_t event) {
    sim::Engine& engine = gpu_.engine();
    while (completed_count_ < event && engine.next_deadline() != kInfiniteTime) engine.Step();
    now_ = std::max(now_ + gpu_.profile().poll_cost, engine.now());
  }
  void Synchronize() { WaitForEvent(RecordEvent()); }

 private:
  uint64_t Push(const decltype(sim::Command::work)& work, Duration cost) {
    now_ += cost;
    queue_.Push({now_, work});
    return ++submitted_count_;
  }
  bool IsBarrierSatisfied() override { return true; }
  void OnCommandCompleted(Instant /*start*/) override { ++completed_count_; }

  sim::Gpu& gpu_;
  sim::Queue queue_;
  Instant now_;
  uint64_t submitted_count_ = 0;
  uint64_t completed_count_ = 0;
};

// Executes the batches of a `launch` step on a Stream.
class SimulatedLauncher {
 public:
  SimulatedLauncher(const sim::Kernel& kernel, Stream& stream) : kernel_(kernel), stream_(stream) {}

  void LaunchBatch(uint64_t kernel_count) {
    for (uint64_t i = 0; i < kernel_count; ++i) stream_.Submit(kernel_);
  }
  void RecordEvent(size_t event_index) { events_[event_index] = stream_.RecordEvent(); }
  void WaitForEvent(size_t event_index, uint64_t /*kernel_count*/) {
    stream_.WaitForEvent(events_[event_index]);
  }
  void Synchronize() { stream_.Synchronize(); }
  static bool IsDeadlineReached() { return false; }

 private:
  const sim::Kernel& kernel_;
  Stream& stream_;
  std::array<uint64_t, 2> events_{};
};

void SimulateLaunches(const Workload& workload, Stream& stream) {
  SimulatedLauncher launcher(workload.kernel, stream);
  workload::RunLaunchBatches(workload.count, workload.depth, launcher);
}

void SimulateTransfer(const Workload& workload, sim::Gpu& gpu, Stream& stream) {
  const sim::DeviceProfile& profile = gpu.profile();
  const auto get_transfer_time = [&](double bytes_per_s) {
    return profile.transfer_latency +
           sim::RoundToDuration(static_cast<double>(workload.size.count()) / bytes_per_s * 1e9);
  };
  if (workload.action == Action::kFill) {
    const double rate =
        profile.memory_bytes_per_s * sim::ComputeBandwidthFraction(profile, profile.cu_count);
    stream.Submit(sim::Kernel{get_transfer_time(rate), 1});
  } else {
    sim::Package& package = gpu.package();
    sim::Link& link = workload.action == Action::kCopyIn ? package.from_host() : package.to_host();
    stream.Submit(sim::Copy{&link, get_transfer_time(profile.host_link_bytes_per_s)});
  }
  stream.Synchronize();
}

}  // namespace

double PredictIterationTime(const sim::DeviceProfile& profile, const BenchmarkGroup& group,
                            size_t index) {
  const Workload& workload = group[index].workload;
  if (workload.action == Action::kAllocate) return ToSeconds(profile.allocate_cost);
  if (workload.action == Action::kFree) return ToSeconds(profile.free_cost);

  sim::DeviceProfile jitter_free = profile;
  jitter_free.latency_jitter = jitter_free.kernel_jitter = 0;
  sim::Engine engine;
  sim::Gpu gpu(engine, std::move(jitter_free));
  Stream stream(gpu, workload);
  std::optional<Stream> other_stream;
  if (group.size() > 1) {
    const Workload& other = group[1 - index].workload;
    sim::Kernel endless = other.kernel;
    endless.time = std::chrono::hours(1);
    other_stream.emplace(gpu, other).Submit(endless);
  }
  workload.action == Action::kLaunch ? SimulateLaunches(workload, stream)
                                     : SimulateTransfer(workload, gpu, stream);
  return ToSeconds(stream.now());
}

}  // namespace quotarig::calibrate
