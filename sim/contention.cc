#include "sim/contention.h"

#include <algorithm>
#include <array>

namespace quotarig::sim {
namespace {

// One kernel's demand on one CU.
struct PerCuDemand {
  size_t demand_index;
  double fill_fraction;
  double requested;  // the CU's utilization without contention
  double weight;
  double granted = 0;
};

// Priorities are relative: each level that is present gets priority_weight times the weight of the
// next lower level that is present.
void AssignPriorityWeights(const DeviceProfile& profile, std::span<const CuDemand> cu_demands,
                           std::span<PerCuDemand> demands) {
  std::array<double, 3> weights{};
  const auto get_weight = [&](const PerCuDemand& demand) -> double& {
    return weights[static_cast<size_t>(cu_demands[demand.demand_index].priority)];
  };
  for (const PerCuDemand& demand : demands) get_weight(demand) = 1;
  double next_weight = 1;
  for (double& weight : weights) {
    if (weight == 0) continue;
    weight = next_weight;
    next_weight *= profile.priority_weight;
  }
  for (PerCuDemand& demand : demands) demand.weight = get_weight(demand);
}

// Weighted max-min fairness: capacity that one kernel does not need is redistributed to the others.
void AllocateMaxMinFair(std::span<PerCuDemand> demands) {
  double share_per_weight = 0;
  for (size_t iteration = 0; iteration < demands.size(); ++iteration) {
    double remaining = 1;
    double total_weight = 0;
    for (const PerCuDemand& demand : demands) {
      if (demand.requested <= share_per_weight * demand.weight) {
        remaining -= demand.fill_fraction * demand.requested;
      } else {
        total_weight += demand.fill_fraction * demand.weight;
      }
    }
    if (total_weight == 0 || remaining / total_weight <= share_per_weight) break;
    share_per_weight = remaining / total_weight;
  }
  for (PerCuDemand& demand : demands)
    demand.granted = std::min(1.0, share_per_weight * demand.weight / demand.requested);
}

// Contenders with the same mask have the same bottleneck engine, so one CU of it determines all
// shares.
void ComputeSharesForSameMask(const DeviceProfile& profile, std::span<const CuDemand> cu_demands,
                              std::span<const size_t> contenders, std::span<double> shares) {
  std::vector<PerCuDemand> demands;
  demands.reserve(contenders.size());
  for (const size_t i : contenders) demands.push_back({i, cu_demands[i].fill_fraction, 1, 1});
  AssignPriorityWeights(profile, cu_demands, demands);
  AllocateMaxMinFair(demands);
  for (const PerCuDemand& demand : demands) shares[demand.demand_index] = demand.granted;
}

// Lowers each contender's entry in `shares` to its share of `engine`.
void ComputeEngineShares(const DeviceProfile& profile, std::span<const CuDemand> cu_demands,
                         std::span<const size_t> contenders, int engine, std::span<double> shares) {
  std::vector<double> granted(cu_demands.size());
  std::vector<size_t> cu_contenders;
  std::vector<PerCuDemand> demands;
  for (const int cu : ListEngineCus(profile, engine)) {
    cu_contenders.clear();
    for (const size_t i : contenders) {
      if (cu_demands[i].occupancy->cus().Has(cu)) cu_contenders.push_back(i);
    }
    if (!std::ranges::equal(cu_contenders, demands, {}, {}, &PerCuDemand::demand_index)) {
      demands.clear();
      for (const size_t i : cu_contenders) {
        demands.push_back(
            {i, cu_demands[i].fill_fraction, cu_demands[i].occupancy->GetEngineLoad(engine), 1});
      }
      AssignPriorityWeights(profile, cu_demands, demands);
      AllocateMaxMinFair(demands);
    }
    for (const PerCuDemand& demand : demands) granted[demand.demand_index] += demand.granted;
  }
  for (const size_t i : contenders) {
    const int cus = cu_demands[i].occupancy->GetEnabledCuCount(engine);
    if (cus > 0) shares[i] = std::min(shares[i], granted[i] / cus);
  }
}

}  // namespace

std::vector<double> ComputeCuShares(const DeviceProfile& profile,
                                    std::span<const CuDemand> cu_demands) {
  std::vector<double> shares(cu_demands.size(), 1);
  std::vector<size_t> contenders;
  for (int partition = 0; partition < profile.partition_count; ++partition) {
    contenders.clear();
    CuMask occupied;
    bool has_overlap = false;
    for (size_t i = 0; i < cu_demands.size(); ++i) {
      if (cu_demands[i].partition != partition) continue;
      contenders.push_back(i);
      has_overlap = has_overlap || !(occupied & cu_demands[i].occupancy->cus()).empty();
      occupied = occupied | cu_demands[i].occupancy->cus();
    }
    if (!has_overlap) continue;
    if (std::ranges::all_of(contenders,
                            [&](size_t i) { return cu_demands[i].occupancy->cus() == occupied; })) {
      ComputeSharesForSameMask(profile, cu_demands, contenders, shares);
      continue;
    }
    for (int engine = 0; engine < profile.xcd_count * profile.engines_per_xcd; ++engine) {
      ComputeEngineShares(profile, cu_demands, contenders, engine, shares);
    }
  }
  return shares;
}

}  // namespace quotarig::sim
