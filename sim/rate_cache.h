// Groups kernels into classes, and caches the execution rates of each set of concurrent classes for
// one device profile.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "sim/contention.h"
#include "sim/execution_rates.h"
#include "sim/memoization_cache.h"

namespace quotarig::sim {

// Where a queue's kernels run.
struct Placement {
  std::shared_ptr<const CuOccupancy> occupancy;
  int partition = 0;
  Priority priority = Priority::kNormal;
};

class RateCache {
 public:
  // Kernels that differ only in their `time`.
  class KernelClass {
   public:
    // The speed set by the last UpdateRates. REQUIRES: this class was in that running set.
    double speed() const { return speed_; }

   private:
    friend class RateCache;

    double speed_ = 0;
    __uint128_t tag_ = 0;  // random
    uint64_t id_ = 0;      // in creation order
    CuDemand cu_demand_;
    KernelLoad load_;  // without CU contention
  };
  using KernelClassPtr = std::shared_ptr<KernelClass>;

  // The multiset of kernel classes running on one package, identified by the sum of their random
  // 128-bit tags. Collisions are negligible.
  class RunningSet {
   public:
    void Add(const KernelClass& kernel_class) { tag_sum_ += kernel_class.tag_; }
    void Remove(const KernelClass& kernel_class) { tag_sum_ -= kernel_class.tag_; }
    // `limit` is a fraction of the maximum clock.
    void LimitClock(double limit) { clock_limit_ = limit; }
    bool operator==(const RunningSet&) const = default;

   private:
    friend class RateCache;

    __uint128_t tag_sum_ = 0;
    double clock_limit_ = 1;
  };

  // The clock, power and utilization of a package under a running set.
  struct PackageLoad {
    struct Partition {
      double busy = 0;
      double bandwidth = 0;
    };
    double clock = 1;  // fraction of the maximum clock
    double watts = 0;
    std::vector<Partition> partitions;
  };

  explicit RateCache(DeviceProfile profile);

  const DeviceProfile& profile() const { return profile_; }
  // Enlarges the caches for one more package.
  void IncreaseCapacity();

  // Queues with equal masks get the same CuOccupancy, and therefore share cached results.
  std::shared_ptr<const CuOccupancy> GetOccupancy(const CuMask& mask);
  // The returned reference is valid until the next call.
  const KernelClassPtr& GetKernelClass(const Kernel& kernel, const Placement& placement);

  // Sets the speed of each class in `running_set`. `list_classes` returns the class of each running
  // kernel, and is called only on a cache miss. The result is valid until the next call.
  template <typename Function>
  const PackageLoad& UpdateRates(const RunningSet& running_set, Function list_classes) {
    const CachedRates& cached = running_sets_.GetOrCompute(
        HashCombine(static_cast<uint64_t>(running_set.tag_sum_),
                    std::bit_cast<uint64_t>(running_set.clock_limit_)),
        [&](const CachedRates& candidate) { return candidate.running_set == running_set; },
        [&] { return ComputeCacheEntry(running_set, list_classes()); });
    for (const ClassSpeed& class_speed : cached.speeds)
      class_speed.kernel_class->speed_ = class_speed.speed;
    return cached.package_load;
  }

 private:
  // All that a kernel's speed depends on.
  struct KernelClassKey {
    const CuOccupancy* occupancy = nullptr;  // kept alive by the KernelClass
    int partition = 0;
    Priority priority = Priority::kNormal;
    uint64_t workgroups = 0;
    double memory_bound = 0;
    std::optional<double> watts;
    bool operator==(const KernelClassKey&) const = default;
  };
  struct ClassSpeed {
    KernelClassPtr kernel_class;
    double speed;
  };
  struct CachedRates {
    RunningSet running_set;
    std::vector<ClassSpeed> speeds;
    PackageLoad package_load;
  };

  KernelClassPtr CreateKernelClass(const KernelClassKey& key, const Placement& placement);
  CachedRates ComputeCacheEntry(const RunningSet& running_set,
                                std::vector<KernelClassPtr> kernel_classes);
  ExecutionRates ComputeRates(const std::vector<KernelClassPtr>& kernel_classes,
                              double clock_limit);

  const DeviceProfile profile_;
  const CuOccupancy full_occupancy_;

  uint64_t kernel_class_count_ = 0;
  MemoizationCache<std::pair<CuMask, std::shared_ptr<const CuOccupancy>>> occupancies_;
  MemoizationCache<std::pair<KernelClassKey, KernelClassPtr>> kernel_classes_;
  MemoizationCache<CachedRates> running_sets_;
  MemoizationCache<std::pair<std::vector<CuDemand>, std::vector<double>>> shares_;
};

// Holds one RateCache per distinct profile, because replicas on identical GPUs produce the same
// running sets.
class RateCacheRegistry {
 public:
  // Call once per package: each further call for `profile` enlarges its cache.
  std::shared_ptr<RateCache> GetOrCreate(const DeviceProfile& profile);

 private:
  std::vector<std::shared_ptr<RateCache>> rate_caches_;
};

}  // namespace quotarig::sim
