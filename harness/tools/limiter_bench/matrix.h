// Expands cells (scenarios), limiter variants and noise profiles into jobs, and scores the results.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "harness/tools/limiter_bench/measurement.h"
#include "harness/tools/limiter_bench/usage_collector.h"

namespace quotarig::limiter_bench {

// One way to enforce the cells' limits. It is a column in the reports.
struct LimiterVariant {
  std::string name;
  scenario::ComputeMode compute = scenario::ComputeMode::kTime;
  std::optional<std::string> interposer;  // unset for the built-in one
  bool preload = false;
  bool is_under_test = false;  // if false, it is only shown for comparison
};

struct Job {
  std::string name;
  scenario::Scenario scenario;
  LimiterVariant variant;
};

class Matrix {
 public:
  // REQUIRES: for each cell, ListLimitedPods is not empty and CheckMeasurable passes.
  Matrix(std::vector<scenario::Scenario> cells, const std::vector<LimiterVariant>& variants,
         const std::vector<NoiseProfile>& noise_profiles);

  // Pods that behave identically in several cells share one solo reference job.
  const std::vector<Job>& jobs() const { return jobs_; }

  // `observations` is parallel to jobs().
  std::vector<Measurement> ComputeScores(const std::vector<Observation>& observations) const;

 private:
  // Maps a pod and a FindFirstEquivalentNode result to the index of its solo job.
  using ReferenceJobs = std::map<std::pair<int, int>, size_t>;

  struct Entry {
    Measurement measurement;  // without metrics
    size_t cell = 0;
    std::optional<size_t> job;  // unset if it is skipped
    ReferenceJobs references;
  };

  ReferenceJobs AddReferenceJobs(const scenario::Scenario& cell, NoiseProfile noise_profile);
  void AddEntry(size_t cell, const LimiterVariant& variant, NoiseProfile noise_profile,
                const ReferenceJobs& references);
  Measurement ComputeScores(const Entry& entry, const std::vector<Observation>& observations) const;

  const std::vector<scenario::Scenario> cells_;
  std::vector<Job> jobs_;
  std::vector<Entry> entries_;
  std::map<std::pair<NoiseProfile, std::string>, size_t> job_by_fingerprint_;
};

}  // namespace quotarig::limiter_bench
