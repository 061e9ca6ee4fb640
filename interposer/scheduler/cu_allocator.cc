#include "interposer/scheduler/cu_allocator.h"

#include <algorithm>
#include <numeric>

#include "base/check.h"

namespace quotarig::scheduler {

CuAllocator::CuAllocator(const Geometry& geometry, int64_t capacity,
                         const BalancedMaskPolicy* balanced_policy)
    : geometry_(geometry),
      capacity_(capacity),
      balanced_policy_(balanced_policy),
      cus_per_unit_(balanced_policy != nullptr ? balanced_policy->cus_per_stripe()
                                               : geometry.cus_per_wgp),
      reference_counts_(balanced_policy != nullptr
                            ? balanced_policy->stripe_count()
                            : (geometry.cus + cus_per_unit_ - 1) / cus_per_unit_),
      free_unit_count_(static_cast<int>(reference_counts_.size())) {
  if (balanced_policy != nullptr) throughput_table_ = balanced_policy->idle_throughput_table();
}

double CuAllocator::ToStripes(int64_t requested_centi_cus) const {
  if (geometry_.cus == 0) return 0;  // a plugin can register that
  return static_cast<double>(requested_centi_cus * balanced_policy_->stripe_count()) /
         (100.0 * geometry_.cus);
}

int CuAllocator::GetMinStripeCount(const ResourceUsage& demand) const {
  return std::min(std::max(1, static_cast<int>(ToStripes(demand.requested_centi_cus))),
                  balanced_policy_->stripe_count());
}

// A container may round up only into stripes that no later container could claim by rounding down.
// So a GPU's whole capacity can be allocated, and a full GPU has almost no idle stripes.
int CuAllocator::GetMaxStripeCount(const ResourceUsage& demand,
                                   const ResourceUsage& allocated) const {
  const int64_t unrequested = std::max<int64_t>(
      0, geometry_.cus * 100L - allocated.requested_centi_cus - demand.requested_centi_cus);
  const int max_stripes = std::max(GetMinStripeCount(demand),
                                   free_unit_count_ - static_cast<int>(ToStripes(unrequested)));
  return static_cast<int>(
      std::clamp<int64_t>(capacity_ / cus_per_unit_ - total_references_, 0, max_stripes));
}

bool CuAllocator::MustShare(const ResourceUsage& demand, const ResourceUsage& allocated) const {
  return capacity_ > geometry_.cus &&
         (allocated.cus + demand.cus > geometry_.cus || free_unit_count_ == 0);
}

FitQuality CuAllocator::EvaluateFit(const ResourceUsage& demand,
                                    const ResourceUsage& allocated) const {
  constexpr float kMinFullThroughputRatio = 0.9F;
  if (balanced_policy_ == nullptr) return FitQuality::kFull;
  const int max_stripes = GetMaxStripeCount(demand, allocated);
  const float throughput = (MustShare(demand, allocated) ? balanced_policy_->idle_throughput_table()
                                                         : throughput_table_)[max_stripes];
  if (throughput == 0) return FitQuality::kNoFit;
  return throughput < kMinFullThroughputRatio *
                          balanced_policy_->idle_throughput_table()[GetMinStripeCount(demand)]
             ? FitQuality::kDegraded
             : FitQuality::kFull;
}

CuMask CuAllocator::ChooseMask(const ResourceUsage& demand, const ResourceUsage& allocated) const {
  if (balanced_policy_ == nullptr) return ChooseLowestFreeCus(static_cast<int>(demand.cus));
  const int max_stripes = GetMaxStripeCount(demand, allocated);
  if (MustShare(demand, allocated)) {
    return balanced_policy_->ChooseSharedMask(reference_counts_,
                                              ToStripes(demand.requested_centi_cus),
                                              std::min(max_stripes, GetMinStripeCount(demand)));
  }
  if (demand.cus == geometry_.cus && total_references_ == 0) return CuMask::FirstN(geometry_.cus);
  return balanced_policy_->ChooseMask(reference_counts_, ToStripes(demand.requested_centi_cus),
                                      max_stripes);
}

// If too few CUs are free on an overcommitted node, continues with the least shared ones.
CuMask CuAllocator::ChooseLowestFreeCus(int count) const {
  QR_CHECK(count <= geometry_.cus);
  const int needed = (count + cus_per_unit_ - 1) / cus_per_unit_;
  CuMask mask;
  if (needed > free_unit_count_ && capacity_ == geometry_.cus) return mask;
  for (int reference_count = 0, found = 0; found < needed; ++reference_count) {
    for (int unit = 0; unit < std::ssize(reference_counts_) && found < needed; ++unit) {
      if (reference_counts_[unit] != reference_count) continue;
      ++found;
      for (int cu = unit * cus_per_unit_; cu < std::min((unit + 1) * cus_per_unit_, geometry_.cus);
           ++cu) {
        mask.Set(cu);
      }
    }
  }
  return mask;
}

void CuAllocator::AdjustReferenceCounts(const CuMask& mask, int delta) {
  if (mask.empty()) return;
  for (int unit = 0; unit < std::ssize(reference_counts_); ++unit) {
    int cu = unit * cus_per_unit_;
    const int end = std::min(cu + cus_per_unit_, geometry_.cus);
    while (cu < end && !mask.Has(cu)) ++cu;
    if (cu < end) reference_counts_[unit] += delta;
    QR_CHECK(reference_counts_[unit] >= 0);
  }
  UpdateTotals();
}

bool CuAllocator::MergeAllocations(const CuAllocator& other) {
  if (geometry_ != other.geometry_) return false;
  for (size_t unit = 0; unit < reference_counts_.size(); ++unit) {
    reference_counts_[unit] = std::max(reference_counts_[unit], other.reference_counts_[unit]);
  }
  UpdateTotals();
  return true;
}

void CuAllocator::UpdateTotals() {
  free_unit_count_ = static_cast<int>(std::ranges::count(reference_counts_, 0));
  total_references_ =
      std::accumulate(reference_counts_.begin(), reference_counts_.end(), int64_t{0});
  if (balanced_policy_ != nullptr)
    throughput_table_ = balanced_policy_->ComputeThroughputTable(reference_counts_);
}

}  // namespace quotarig::scheduler
