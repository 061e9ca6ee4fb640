// The --baseline file: recorded metrics of the variants under test, and the tolerated regression.
#pragma once

#include <array>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "harness/scenario/document/file_store.h"
#include "harness/tools/limiter_bench/measurement.h"

namespace quotarig::scenario {
struct DocumentNode;
}

namespace quotarig::limiter_bench {

class Baseline {
 public:
  // Creates an empty baseline with the default tolerances.
  explicit Baseline(std::string backend);

  // Throws InputError.
  static Baseline Read(const std::string& path, scenario::FileStore files = {});

  const std::string& backend() const { return backend_; }

  // In both functions, `is_full_matrix` means that a cell missing from `bench_results` was removed
  // rather than filtered out. Entries for variants and noise profiles that were not run are ignored
  // and preserved.

  // Returns a message for each metric that regressed beyond its tolerance, and for each new or
  // removed cell.
  std::vector<std::string> FindRegressions(const BenchResults& bench_results,
                                           bool is_full_matrix) const;
  // Stores the metrics of `bench_results`. Returns a message for each removed cell that it drops.
  std::vector<std::string> Update(const BenchResults& bench_results, bool is_full_matrix);

  // Emits one line per measurement, sorted by key.
  std::string ToToml() const;

 private:
  using Key = std::tuple<std::string, NoiseProfile, std::string>;  // variant, noise profile, cell

  static Key MakeKey(const Measurement& measurement);
  static std::string FormatEntryMessage(const Key& key, const std::string& message);
  void ReadVariant(const scenario::DocumentNode& variant);
  bool IsWithinTolerance(Metric metric, double baseline_value, double current_value) const;
  std::vector<Key> FindRemovedCells(const BenchResults& bench_results) const;

  std::string backend_;
  std::array<double, kBenchMetrics.size()> tolerances_{};
  std::map<Key, Metrics> metrics_by_key_;
};

}  // namespace quotarig::limiter_bench
