#include "harness/results/evaluation/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace quotarig::results {
namespace {

// Collects values by name, and reports the names in order of first appearance.
class StatisticsAccumulator {
 public:
  void Add(const std::string& name, scenario::Metric metric,
           const std::optional<scenario::Value>& value) {
    const double* number = value ? std::get_if<double>(&*value) : nullptr;
    if (number == nullptr) return;
    const auto [position, is_new] = indices_.try_emplace(name, values_.size());
    if (is_new) values_.push_back({{name, metric}, {}});
    values_[position->second].second.push_back(*number);
  }

  std::vector<SampleStatistics> Finish() {
    std::vector<SampleStatistics> all_statistics;
    all_statistics.reserve(values_.size());
    for (auto& [statistics, values] : values_) {
      std::ranges::sort(values);
      const size_t count = values.size();
      statistics.count = static_cast<int>(count);
      statistics.min = values.front();
      statistics.median = std::midpoint(values[(count - 1) / 2], values[count / 2]);
      statistics.max = values.back();
      // Sums offsets from the minimum, so that equal values give a deviation of exactly 0.
      double sum = 0;
      for (const double value : values) sum += value - statistics.min;
      statistics.mean = statistics.min + sum / statistics.count;
      double squares = 0;
      for (const double value : values) squares += std::pow(value - statistics.mean, 2);
      statistics.stddev = std::sqrt(squares / std::max(statistics.count - 1, 1));
      all_statistics.push_back(std::move(statistics));
    }
    return all_statistics;
  }

 private:
  std::map<std::string, size_t> indices_;
  std::vector<std::pair<SampleStatistics, std::vector<double>>> values_;
};

}  // namespace

RepeatStatistics ComputeRepeatStatistics(std::span<const Result> runs) {
  StatisticsAccumulator checks;
  StatisticsAccumulator metrics;
  for (const Result& run : runs) {
    for (const Check& check : run.checks) {
      if (check.metric) checks.Add(check.name, *check.metric, check.value);
    }
    for (const Pod& pod : run.pods) {
      for (const auto& [metric, value] : pod.metrics) {
        metrics.Add(pod.name + " " += GetInfo(metric).name, metric, value);
      }
    }
  }
  return {.run_count = static_cast<int>(runs.size()),
          .failed_count = static_cast<int>(std::ranges::count_if(runs, IsFailure, &Result::status)),
          .checks = checks.Finish(),
          .metrics = metrics.Finish()};
}

}  // namespace quotarig::results
