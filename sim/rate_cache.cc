#include "sim/rate_cache.h"

#include <algorithm>
#include <bit>

#include "base/random.h"
#include "sim/partition.h"

namespace quotarig::sim {
namespace {

uint64_t ComputeHash(const CuOccupancy& occupancy, int partition, Priority priority, double value) {
  const uint64_t placement_key = std::bit_cast<uintptr_t>(&occupancy) + 4 * partition;
  return HashCombine(HashCombine(0, placement_key + static_cast<uint64_t>(priority)),
                     std::bit_cast<uint64_t>(value));
}

template <typename Key, typename Value, typename Function>
const Value& GetOrComputeByKey(MemoizationCache<std::pair<Key, Value>>& cache, const Key& key,
                               uint64_t hash, Function compute) {
  const auto matches = [&](const auto& cached) { return cached.first == key; };
  return cache.GetOrCompute(hash, matches, [&] { return std::pair<Key, Value>(key, compute()); })
      .second;
}

}  // namespace

RateCache::RateCache(DeviceProfile profile)
    : profile_(std::move(profile)), full_occupancy_(profile_, CuMask::FirstN(profile_.cu_count)) {}

void RateCache::IncreaseCapacity() {
  occupancies_.IncreaseCapacity();
  kernel_classes_.IncreaseCapacity();
  running_sets_.IncreaseCapacity();
  shares_.IncreaseCapacity();
}

std::shared_ptr<const CuOccupancy> RateCache::GetOccupancy(const CuMask& mask) {
  uint64_t hash = 0;
  for (int cu = 0; cu < profile_.cu_count; ++cu) hash = HashCombine(hash, mask.Has(cu) ? 1 : 0);
  return GetOrComputeByKey(occupancies_, mask, hash,
                           [&] { return std::make_shared<CuOccupancy>(profile_, mask); });
}

const RateCache::KernelClassPtr& RateCache::GetKernelClass(const Kernel& kernel,
                                                           const Placement& placement) {
  const KernelClassKey key{placement.occupancy.get(), placement.partition,
                           placement.priority,        std::max<uint64_t>(kernel.workgroups, 1),
                           kernel.memory_bound,       kernel.watts};
  const uint64_t hash = ComputeHash(*key.occupancy, key.partition, key.priority, key.memory_bound);
  const uint64_t size = key.workgroups ^ std::bit_cast<uint64_t>(key.watts.value_or(0));
  return GetOrComputeByKey(kernel_classes_, key, HashCombine(hash, size),
                           [&] { return CreateKernelClass(key, placement); });
}

RateCache::KernelClassPtr RateCache::CreateKernelClass(const KernelClassKey& key,
                                                       const Placement& placement) {
  const int domain_count = GetPartitionCount(profile_, profile_.memory_partition);
  const double fill_fraction = static_cast<double>(key.workgroups) / key.occupancy->effective_cus();
  auto kernel_class = std::make_shared<KernelClass>();
  kernel_class->id_ = ++kernel_class_count_;
  Random random(kernel_class->id_);
  kernel_class->tag_ = random.Next();
  kernel_class->tag_ = kernel_class->tag_ << 64 | random.Next();
  kernel_class->cu_demand_ = {placement.occupancy, key.partition, key.priority,
                              std::min(fill_fraction, 1.0)};
  kernel_class->load_ = {.memory_domain = key.partition * domain_count / profile_.partition_count,
                         .cus = key.occupancy->ComputeEffectiveCus(key.workgroups),
                         .solo_cus = full_occupancy_.ComputeEffectiveCus(key.workgroups),
                         .memory_bound = key.memory_bound,
                         .watts = key.watts};
  return kernel_class;
}

RateCache::CachedRates RateCache::ComputeCacheEntry(const RunningSet& running_set,
                                                    std::vector<KernelClassPtr> kernel_classes) {
  // Sorted so that floating-point rounding does not depend on the kernels' start order.
  std::ranges::sort(kernel_classes, {},
                    [](const KernelClassPtr& kernel_class) { return kernel_class->id_; });
  const ExecutionRates solution = ComputeRates(kernel_classes, running_set.clock_limit_);
  CachedRates cached{
      .running_set = running_set,
      .package_load = {solution.clock, solution.watts,
                       std::vector<PackageLoad::Partition>(profile_.partition_count)}};
  for (size_t i = 0; i < kernel_classes.size(); ++i) {
    PackageLoad::Partition& partition =
        cached.package_load.partitions[kernel_classes[i]->cu_demand_.partition];
    partition.busy = 1;
    partition.bandwidth += solution.rates[i].bandwidth;
    if (i > 0 && kernel_classes[i] == kernel_classes[i - 1]) continue;
    cached.speeds.push_back({kernel_classes[i], solution.rates[i].speed});
  }
  return cached;
}

ExecutionRates RateCache::ComputeRates(const std::vector<KernelClassPtr>& kernel_classes,
                                       double clock_limit) {
  std::vector<CuDemand> cu_demands;
  std::vector<KernelLoad> loads;
  cu_demands.reserve(kernel_classes.size());
  loads.reserve(kernel_classes.size());
  uint64_t hash = 0;
  for (const KernelClassPtr& kernel_class : kernel_classes) {
    const CuDemand& cu_demand = cu_demands.emplace_back(kernel_class->cu_demand_);
    hash = HashCombine(hash, ComputeHash(*cu_demand.occupancy, cu_demand.partition,
                                         cu_demand.priority, cu_demand.fill_fraction));
    loads.push_back(kernel_class->load_);
  }
  if (cu_demands.size() > 1) {
    const auto& shares = GetOrComputeByKey(shares_, cu_demands, hash,
                                           [&] { return ComputeCuShares(profile_, cu_demands); });
    for (size_t i = 0; i < loads.size(); ++i) loads[i].cus *= shares[i];
  }
  return SolveExecutionRates(profile_, loads, clock_limit);
}

std::shared_ptr<RateCache> RateCacheRegistry::GetOrCreate(const DeviceProfile& profile) {
  const auto found = std::ranges::find(rate_caches_, profile, &RateCache::profile);
  if (found == rate_caches_.end())
    return rate_caches_.emplace_back(std::make_shared<RateCache>(profile));
  (*found)->IncreaseCapacity();
  return *found;
}

}  // namespace quotarig::sim
