// The device plugin's part of allocation: chooses which CUs of one GPU a container gets.
#pragma once

#include <cstdint>
#include <vector>

#include "base/cu_mask.h"
#include "interposer/scheduler/balanced_mask_policy.h"
#include "interposer/scheduler/resource_usage.h"

namespace quotarig::scheduler {

// The throughput that the remaining CUs can give a container.
enum class FitQuality : uint8_t {
  kNoFit,
  kDegraded,  // below 90% of the throughput on an idle GPU
  kFull,
};

// In each method, `allocated` is the GPU's current usage and `demand` is the container's request.
class CuAllocator {
 public:
  // `capacity` is in CUs, including the node's overcommit. `balanced_policy` must be for `geometry`
  // and outlive this object; if it is null, HAMi's lowest-free policy is used.
  CuAllocator(const Geometry& geometry, int64_t capacity,
              const BalancedMaskPolicy* balanced_policy);

  FitQuality EvaluateFit(const ResourceUsage& demand, const ResourceUsage& allocated) const;
  // Returns a mask without allocating it, or an empty mask if no CUs are available. Includes
  // allocated CUs only if the node is overcommitted and the free ones do not suffice.
  CuMask ChooseMask(const ResourceUsage& demand, const ResourceUsage& allocated) const;

  void Allocate(const CuMask& mask) { AdjustReferenceCounts(mask, 1); }
  // REQUIRES: `mask` was passed to Allocate.
  void Release(const CuMask& mask) { AdjustReferenceCounts(mask, -1); }

  // Marks the CUs that are allocated in `other` as allocated here too. Returns false if the
  // geometries differ.
  bool MergeAllocations(const CuAllocator& other);

 private:
  void AdjustReferenceCounts(const CuMask& mask, int delta);
  void UpdateTotals();
  CuMask ChooseLowestFreeCus(int count) const;
  double ToStripes(int64_t requested_centi_cus) const;
  int GetMinStripeCount(const ResourceUsage& demand) const;
  int GetMaxStripeCount(const ResourceUsage& demand, const ResourceUsage& allocated) const;
  bool MustShare(const ResourceUsage& demand, const ResourceUsage& allocated) const;

  Geometry geometry_;
  int64_t capacity_;
  const BalancedMaskPolicy* balanced_policy_;
  int cus_per_unit_;                   // the allocation granularity: a stripe, or a pair on RDNA
  std::vector<int> reference_counts_;  // of each unit
  int free_unit_count_;
  int64_t total_references_ = 0;
  std::vector<float> throughput_table_;  // from ComputeThroughputTable
};

}  // namespace quotarig::scheduler
