#include "sim/cu_occupancy.h"

#include <algorithm>

#include "base/cu_layout.h"

namespace quotarig::sim {
namespace {

uint64_t DivideRoundingUp(uint64_t count, uint64_t divisor) {
  return (count + divisor - 1) / divisor;
}

}  // namespace

std::vector<int> ListEngineCus(const DeviceProfile& profile, int engine) {
  const int xcd = engine / profile.engines_per_xcd;
  const int first =
      (engine % profile.engines_per_xcd * profile.xcd_count + xcd) * profile.cus_per_wgp;
  const int stride = profile.xcd_count * profile.engines_per_xcd * profile.cus_per_wgp;
  std::vector<int> cus;
  cus.reserve(profile.cu_count / stride + profile.cus_per_wgp);
  for (int group = first; group < profile.cu_count; group += stride) {
    for (int cu = group; cu < std::min(group + profile.cus_per_wgp, profile.cu_count); ++cu) {
      cus.push_back(cu);
    }
  }
  return cus;
}

CuMask ComputeOccupiedCus(const DeviceProfile& profile, const CuMask& mask) {
  return CuLayout{profile.cu_count, profile.cus_per_wgp, profile.xcd_count, profile.engines_per_xcd}
      .ComputeOccupiedCus(mask);
}

CuOccupancy::CuOccupancy(const DeviceProfile& profile, const CuMask& mask)
    : cus_(ComputeOccupiedCus(profile, mask)),
      engines_(static_cast<size_t>(profile.xcd_count) * profile.engines_per_xcd),
      xcds_(profile.xcd_count),
      engines_per_xcd_(profile.engines_per_xcd) {
  if (cus_.empty()) return;
  for (int i = 0; i < std::ssize(engines_); ++i) {
    for (const int cu : ListEngineCus(profile, i)) {
      ++engines_[i].physical_cus;
      engines_[i].enabled_cus += cus_.Has(cu) ? 1 : 0;
    }
    if (engines_[i].enabled_cus == 0) continue;
    ++xcds_[i / engines_per_xcd_].active_engine_count;
    xcds_[i / engines_per_xcd_].physical_cus += engines_[i].physical_cus;
  }
  while (xcds_.back().active_engine_count == 0) xcds_.pop_back();

  // The GPU's throughput, in CUs, if engine `i` is the bottleneck.
  const auto compute_throughput = [&](int i) {
    const auto assigned = std::ssize(xcds_) * xcds_[i / engines_per_xcd_].physical_cus;
    return static_cast<double>(assigned * engines_[i].enabled_cus) / engines_[i].physical_cus;
  };
  effective_cus_ = profile.cu_count;
  for (int i = 0; i < std::ssize(engines_); ++i) {
    if (engines_[i].enabled_cus > 0)
      effective_cus_ = std::min(effective_cus_, compute_throughput(i));
  }
  for (int i = 0; i < std::ssize(engines_); ++i) {
    if (engines_[i].enabled_cus > 0) engines_[i].load = effective_cus_ / compute_throughput(i);
  }
}

double CuOccupancy::ComputeEffectiveCus(uint64_t workgroups) const {
  constexpr uint64_t kLargeGridSize = 1 << 16;  // above this, a partial last round is negligible
  if (workgroups >= kLargeGridSize) return effective_cus_;
  const uint64_t workgroups_per_xcd = DivideRoundingUp(workgroups, xcds_.size());
  uint64_t rounds = 1;
  for (int i = 0; i < std::ssize(xcds_); ++i) {
    const uint64_t full_passes = workgroups_per_xcd / xcds_[i].physical_cus;
    // The distribution of the remainder may start at any engine.
    const uint64_t remainder_per_engine =
        DivideRoundingUp(workgroups_per_xcd % xcds_[i].physical_cus, xcds_[i].active_engine_count);
    for (int j = i * engines_per_xcd_; j < (i + 1) * engines_per_xcd_; ++j) {
      const ShaderEngine& engine = engines_[j];
      const uint64_t assigned = full_passes * engine.physical_cus +
                                std::min<uint64_t>(remainder_per_engine, engine.physical_cus);
      if (engine.enabled_cus > 0 && assigned > rounds * engine.enabled_cus) {
        rounds = DivideRoundingUp(assigned, engine.enabled_cus);
      }
    }
  }
  return static_cast<double>(workgroups) / static_cast<double>(rounds);
}

}  // namespace quotarig::sim
