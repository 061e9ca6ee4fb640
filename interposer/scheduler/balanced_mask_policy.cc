#include "interposer/scheduler/balanced_mask_policy.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

namespace quotarig::scheduler {
namespace {

constexpr double kThroughputEpsilon =
    1e-4;  // in stripes; above rounding error, below any real difference

std::vector<int> SortEnginesByKey(const std::vector<int>& key) {
  std::vector<int> order(key.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&key](int engine) { return key[engine]; });
  return order;
}

}  // namespace

BalancedMaskPolicy::BalancedMaskPolicy(const Geometry& geometry)
    : cus_per_stripe_(geometry.cus_per_wgp * geometry.xcds),
      engine_count_(std::clamp(geometry.cus / cus_per_stripe_, 1, geometry.engines_per_xcd)),
      stripe_count_(geometry.cus / cus_per_stripe_),
      larger_engine_count_(stripe_count_ % engine_count_) {
  if (!geometry.larger_engines_come_first) stripe_count_ -= std::exchange(larger_engine_count_, 0);
  for (int larger = 0; larger <= larger_engine_count_; ++larger) {
    for (int smaller = 0; smaller <= engine_count_ - larger_engine_count_; ++smaller) {
      if (larger + smaller > 0) AddShapes(larger, smaller);
    }
  }
  idle_throughput_table_ = ComputeThroughputTable(std::vector<int>(stripe_count_));
}

void BalancedMaskPolicy::AddShapes(int larger, int smaller) {
  const int rows = stripe_count_ / engine_count_;
  const int total_stripes = larger * (rows + 1) + smaller * rows;
  for (int stripes_each = 1; stripes_each <= rows; ++stripes_each) {
    for (const int extra_stripe : {0, 1}) {
      // With only larger engines, `extra_stripe` is needed only to reach the last row.
      if (extra_stripe == 1 && (larger == 0 || (smaller == 0 && stripes_each < rows))) continue;
      const double min_fraction =
          std::min(larger > 0 ? (stripes_each + extra_stripe) / (rows + 1.0) : 1,
                   smaller > 0 ? static_cast<double>(stripes_each) / rows : 1);
      shapes_.push_back({{larger, smaller},
                         {stripes_each + extra_stripe, stripes_each},
                         larger * (stripes_each + extra_stripe) + smaller * stripes_each,
                         static_cast<float>(min_fraction * total_stripes)});
    }
  }
}

BalancedMaskPolicy::EngineCounts BalancedMaskPolicy::CountFreeStripes(
    std::span<const int> reference_counts) const {
  EngineCounts free(engine_count_);
  for (int stripe = 0; stripe < stripe_count_; ++stripe)
    free[stripe % engine_count_] += reference_counts[stripe] == 0 ? 1 : 0;
  return free;
}

std::vector<const BalancedMaskPolicy::Shape*> BalancedMaskPolicy::FindFittingShapes(
    EngineCounts free) const {
  std::sort(free.begin(), free.begin() + larger_engine_count_, std::greater());
  std::sort(free.begin() + larger_engine_count_, free.end(), std::greater());
  const auto has_capacity = [&](const Shape& shape, int size_class) {
    const int count = shape.engine_counts[size_class];
    return count == 0 || free[size_class * larger_engine_count_ + count - 1] >=
                             shape.stripes_per_engine[size_class];
  };
  std::vector<const Shape*> fitting;
  fitting.reserve(shapes_.size());
  for (const Shape& shape : shapes_) {
    if (has_capacity(shape, 0) && has_capacity(shape, 1)) fitting.push_back(&shape);
  }
  return fitting;
}

std::vector<float> BalancedMaskPolicy::ComputeThroughputForCounts(const EngineCounts& free) const {
  std::vector<float> throughput_table(stripe_count_ + 1);
  for (const Shape* shape : FindFittingShapes(free)) {
    throughput_table[shape->stripe_count] =
        std::max(throughput_table[shape->stripe_count], shape->throughput);
  }
  for (int count = 1; count <= stripe_count_; ++count) {
    throughput_table[count] = std::max(throughput_table[count], throughput_table[count - 1]);
  }
  return throughput_table;
}

std::vector<float> BalancedMaskPolicy::ComputeThroughputTable(
    std::span<const int> reference_counts) const {
  return ComputeThroughputForCounts(CountFreeStripes(reference_counts));
}

// Returns the shapes that come closest to `requested_throughput` with the fewest stripes.
std::vector<const BalancedMaskPolicy::Shape*> BalancedMaskPolicy::FindBestShapes(
    const EngineCounts& free, double requested_throughput, int max_stripes) const {
  const std::vector<float> throughput_table = ComputeThroughputForCounts(free);
  const double target_throughput =
      std::min<double>(requested_throughput, throughput_table[max_stripes]) - kThroughputEpsilon;
  const auto min_stripe_count =
      std::ranges::lower_bound(throughput_table, target_throughput) - throughput_table.begin();
  std::vector<const Shape*> shapes = FindFittingShapes(free);
  std::erase_if(shapes, [&](const Shape* shape) {
    return shape->stripe_count != min_stripe_count || shape->throughput < target_throughput;
  });
  return shapes;
}

// Returns the stripes to take from each engine, using the first in `order` with enough free.
BalancedMaskPolicy::EngineCounts BalancedMaskPolicy::AssignEngines(
    const Shape& shape, const EngineCounts& free, std::span<const int> order) const {
  EngineCounts taken(engine_count_);
  int found[2] = {};
  for (const int engine : order) {
    const int size_class = GetSizeClass(engine);
    if (found[size_class] == shape.engine_counts[size_class] ||
        free[engine] < shape.stripes_per_engine[size_class])
      continue;
    ++found[size_class];
    taken[engine] = shape.stripes_per_engine[size_class];
  }
  return taken;
}

std::vector<int> BalancedMaskPolicy::SelectLeastSharedStripes(std::span<const int> reference_counts,
                                                              const EngineCounts& taken) const {
  std::vector<int> all;
  for (int engine = 0; engine < engine_count_; ++engine) {
    std::vector<int> engine_stripes;
    for (int stripe = engine; stripe < stripe_count_; stripe += engine_count_)
      engine_stripes.push_back(stripe);
    std::ranges::stable_sort(engine_stripes, {},
                             [&](int stripe) { return reference_counts[stripe]; });
    all.insert(all.end(), engine_stripes.begin(), engine_stripes.begin() + taken[engine]);
  }
  return all;
}

CuMask BalancedMaskPolicy::BuildMask(std::span<const int> stripe_count) const {
  CuMask mask;
  for (const int stripe : stripe_count) {
    for (int i = 0; i < cus_per_stripe_; ++i) mask.Set(stripe * cus_per_stripe_ + i);
  }
  return mask;
}

CuMask BalancedMaskPolicy::ChooseMask(std::span<const int> reference_counts,
                                      double requested_throughput, int max_stripes) const {
  const EngineCounts free = CountFreeStripes(reference_counts);
  const std::vector<int> fullest_first = SortEnginesByKey(free);
  const std::vector<int> emptiest_first(fullest_first.rbegin(), fullest_first.rend());
  EngineCounts best(engine_count_);
  double best_score = -1;
  for (const Shape* shape : FindBestShapes(free, requested_throughput, max_stripes)) {
    for (const std::vector<int>* order : {&fullest_first, &emptiest_first}) {
      EngineCounts taken = AssignEngines(*shape, free, *order);
      EngineCounts remaining = free;
      for (int engine = 0; engine < engine_count_; ++engine) remaining[engine] -= taken[engine];
      // What the next pod would get, summed over all the sizes that it might have.
      const std::vector<float> throughput_table = ComputeThroughputForCounts(remaining);
      const double score = std::accumulate(throughput_table.begin(), throughput_table.end(), 0.0);
      if (score <= best_score + kThroughputEpsilon) continue;
      best_score = score;
      best = std::move(taken);
    }
  }
  return BuildMask(SelectLeastSharedStripes(reference_counts, best));
}

CuMask BalancedMaskPolicy::ChooseSharedMask(std::span<const int> reference_counts,
                                            double requested_throughput, int max_stripes) const {
  const EngineCounts all = CountFreeStripes(std::vector<int>(stripe_count_));
  EngineCounts engine_references(engine_count_);
  for (int stripe = 0; stripe < stripe_count_; ++stripe)
    engine_references[stripe % engine_count_] += reference_counts[stripe];
  const std::vector<int> least_shared_first = SortEnginesByKey(engine_references);
  std::vector<int> best;
  int min_reference_sum = std::numeric_limits<int>::max();
  for (const Shape* shape : FindBestShapes(all, requested_throughput, max_stripes)) {
    std::vector<int> stripe_count =
        SelectLeastSharedStripes(reference_counts, AssignEngines(*shape, all, least_shared_first));
    int reference_sum = 0;
    for (const int stripe : stripe_count) reference_sum += reference_counts[stripe];
    if (reference_sum >= min_reference_sum) continue;
    min_reference_sum = reference_sum;
    best = std::move(stripe_count);
  }
  return BuildMask(best);
}

}  // namespace quotarig::scheduler
