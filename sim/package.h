// One physical GPU package: the kernels running on its partitions, which share its memory
// bandwidth, power cap and clock, and its host and peer links.
#pragma once

#include <map>
#include <vector>

#include "sim/engine.h"
#include "sim/link.h"
#include "sim/periodic_average.h"
#include "sim/rate_cache.h"

namespace quotarig::sim {

// The values that firmware reports. Utilization is per partition; clock, power and energy are per
// package.
struct SensorReadings {
  double busy = 0;         // fraction of the last sensor period in which a kernel ran
  double memory_busy = 0;  // fraction of the memory bandwidth used in that period
  double clock_mhz = 0;    // instantaneous
  double watts = 0;        // the mean of the last sensor period
  double joules = 0;
  double busy_seconds = 0;  // integrals of `busy` and `memory_busy` since the start
  double memory_busy_seconds = 0;
};

class Package {
 public:
  // `rate_cache->profile()` is the profile of each partition.
  Package(Engine& engine, std::shared_ptr<RateCache> rate_cache);

  std::shared_ptr<const CuOccupancy> GetOccupancy(const CuMask& mask) {
    return rate_cache_->GetOccupancy(mask);
  }

  // REQUIRES: `listener` has no running kernel, and `placement.occupancy` is not empty.
  void StartKernel(CompletionListener& listener, const Kernel& kernel, const Placement& placement);
  // Stops the kernel of `listener` without notifying it, and returns the remainder of its `time`.
  // REQUIRES: `listener` has a running kernel.
  Duration StopKernel(CompletionListener& listener);

  // Caps the package's clock at `mhz`, replacing the previous limit of `partition`.
  void LimitClock(int partition, int mhz);
  SensorReadings ReadSensors(int partition);

  Link& to_host() { return to_host_; }
  Link& from_host() { return from_host_; }
  Link& GetPeerLink(const Package& peer) {
    return to_peers_.try_emplace(&peer, engine_).first->second;
  }

 private:
  struct RunningKernel {
    CompletionListener* listener;
    RateCache::KernelClassPtr kernel_class;
    double remaining_ns = 0;  // of Kernel::time, at `last_update_time`
    double speed = 0;
    Instant last_update_time{};
    Instant end_time = kInfiniteTime;
    bool has_ended = false;
  };
  struct Partition {
    PeriodicAverage busy;
    PeriodicAverage memory_busy;
    double clock_limit = 1;
  };

  size_t FindKernelIndex(const CompletionListener& listener) const;
  static void SetSpeed(RunningKernel& kernel, double speed, Instant now);
  void MarkEnded(RunningKernel& kernel);
  void Reschedule();
  void UpdateRates();
  void CompleteDueKernels();

  Engine& engine_;
  const std::shared_ptr<RateCache> rate_cache_;
  const DeviceProfile& profile_;

  // A queue's next kernel reuses the element of its previous one. If both have the same class, no
  // rates are recomputed.
  std::vector<RunningKernel> running_;
  RateCache::RunningSet running_set_;
  bool running_set_changed_ = false;
  size_t ended_count_ = 0;  // elements of running_ with `has_ended` set
  // During CompleteDueKernels, the index of the kernel being completed; otherwise kNoIndex.
  static constexpr size_t kNoIndex = SIZE_MAX;
  size_t completing_index_ = kNoIndex;
  size_t earliest_index_ = 0;  // lowest index with the earliest end time
  Instant second_end_time_;    // earliest end time of the other kernels

  std::vector<Partition> partitions_;
  double clock_ = 1;  // fraction of the maximum clock
  PeriodicAverage watts_;

  Link to_host_;
  Link from_host_;
  std::map<const Package*, Link> to_peers_;
  Timer timer_;
};

}  // namespace quotarig::sim
