// Chooses CU masks that leave no XCD unmasked and that load the shader engines evenly.
//
// Masks consist of stripes. A stripe is one CU, or on RDNA one pair, in the same engine of every
// XCD. Engines receive work in proportion to their size, so a mask's throughput is set by the
// engine of which it has the smallest fraction. Efficient masks therefore take the same fraction of
// each of a few engines and nothing of the others. There are few such shapes, and all are
// evaluated.
#pragma once

#include <span>
#include <vector>

#include "base/cu_mask.h"
#include "interposer/scheduler/geometry.h"

namespace quotarig::scheduler {

// Sizes and throughputs are in stripes. `reference_counts[i]` is the number of containers whose
// masks include stripe i.
class BalancedMaskPolicy {
 public:
  explicit BalancedMaskPolicy(const Geometry& geometry);

  int stripe_count() const { return stripe_count_; }
  int cus_per_stripe() const { return cus_per_stripe_; }

  // Returns, for each n from 0 to stripe_count(), the maximum throughput of n free stripes.
  std::vector<float> ComputeThroughputTable(std::span<const int> reference_counts) const;
  const std::vector<float>& idle_throughput_table() const { return idle_throughput_table_; }

  // Returns at most `max_stripes` free stripes whose throughput is as close to
  // `requested_throughput` as possible. Ties go to the mask that leaves the most throughput for
  // later pods. Empty only if no stripe is available.
  CuMask ChooseMask(std::span<const int> reference_counts, double requested_throughput,
                    int max_stripes) const;

  // Like ChooseMask, but considers all stripes and minimizes the sum of their reference counts.
  CuMask ChooseSharedMask(std::span<const int> reference_counts, double requested_throughput,
                          int max_stripes) const;

 private:
  // Engines have two sizes that differ by one stripe. Index 0 is the larger size class.
  struct Shape {
    int engine_counts[2];
    int stripes_per_engine[2];
    int stripe_count;
    float throughput;
  };
  using EngineCounts = std::vector<int>;  // for each engine

  void AddShapes(int larger, int smaller);
  int GetSizeClass(int engine) const { return engine < larger_engine_count_ ? 0 : 1; }
  EngineCounts CountFreeStripes(std::span<const int> reference_counts) const;
  std::vector<const Shape*> FindFittingShapes(EngineCounts free) const;
  std::vector<float> ComputeThroughputForCounts(const EngineCounts& free) const;
  std::vector<const Shape*> FindBestShapes(const EngineCounts& free, double requested_throughput,
                                           int max_stripes) const;
  EngineCounts AssignEngines(const Shape& shape, const EngineCounts& free,
                             std::span<const int> order) const;
  std::vector<int> SelectLeastSharedStripes(std::span<const int> reference_counts,
                                            const EngineCounts& taken) const;
  CuMask BuildMask(std::span<const int> stripe_count) const;

  int cus_per_stripe_;
  int engine_count_;
  int stripe_count_;
  int larger_engine_count_;
  std::vector<Shape> shapes_;
  std::vector<float> idle_throughput_table_;
};

}  // namespace quotarig::scheduler
