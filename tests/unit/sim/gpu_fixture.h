// Fixtures for the device model's tests.
#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "harness/scenario/schema/profiles.h"
#include "sim/queue.h"

namespace quotarig::sim {

// Returns the bundled profile `name` with zero latencies, so that expected times are exact.
inline DeviceProfile MakeZeroLatencyProfile(std::string_view name = "mi300x") {
  DeviceProfile profile = *scenario::GetBundledProfile(name);
  profile.dispatch_latency = profile.barrier_time = profile.slice_switch_time = {};
  return profile;
}

// Returns a zero-latency profile whose power cap is never reached.
inline DeviceProfile MakeUncappedProfile() {
  DeviceProfile profile = MakeZeroLatencyProfile();
  profile.power_cap_watts = 10'000;
  return profile;
}

inline CuMask MakeCuRange(int first, int last) {
  return CuMask::FirstN(last + 1).Without(CuMask::FirstN(first));
}
inline const CuMask kAllCus = CuMask::FirstN(CuMask::kCapacity);

inline void RunUntilIdle(Engine& engine) {
  while (engine.next_deadline() != kInfiniteTime) engine.Step();
}

class Stream final : Queue::Listener {
 public:
  explicit Stream(Gpu& gpu, const Queue::Options& options = {})
      : engine(gpu.engine()), queue(gpu, *this, options) {}

  bool IsBarrierSatisfied() override { return is_barrier_satisfied; }
  void OnCommandCompleted(Instant start) override {
    starts.push_back(start - kStartTime);
    ends.push_back(engine.now() - kStartTime);
  }

  Engine& engine;
  bool is_barrier_satisfied = false;
  std::vector<Duration> starts;
  std::vector<Duration> ends;
  Queue queue;
};

struct KernelSetup {
  CuMask mask;
  Kernel kernel;
  Priority priority = Priority::kNormal;
  int partition = 0;
};

// Starts all `setups` simultaneously on one package and returns each one's end time in
// milliseconds.
inline std::vector<double> MeasureConcurrentMs(const DeviceProfile& profile,
                                               const std::vector<KernelSetup>& setups) {
  Engine engine;
  std::deque<Gpu> gpus;
  for (int i = 0; i < profile.partition_count; ++i) {
    gpus.emplace_back(engine, profile, i, i > 0 ? &gpus.front() : nullptr);
  }
  std::deque<Stream> streams;
  for (const KernelSetup& setup : setups) {
    Queue& queue = streams.emplace_back(gpus[setup.partition]).queue;
    queue.SetMask(setup.mask);
    queue.SetPriority(setup.priority);
    queue.Push({kStartTime, setup.kernel});
  }
  RunUntilIdle(engine);
  std::vector<double> times;
  times.reserve(streams.size());
  for (const Stream& stream : streams) {
    times.push_back(static_cast<double>(stream.ends.at(0).count()) / 1e6);
  }
  return times;
}

inline double MeasureSoloMs(const DeviceProfile& profile, const CuMask& mask,
                            const Kernel& kernel) {
  return MeasureConcurrentMs(profile, {{mask, kernel}}).front();
}

}  // namespace quotarig::sim
