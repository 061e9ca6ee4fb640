#include "harness/tools/limiter_bench/matrix.h"

#include <fmt/core.h>

#include <algorithm>

#include "harness/tools/limiter_bench/fingerprint.h"
#include "harness/tools/limiter_bench/score.h"
#include "harness/tools/limiter_bench/variants.h"

namespace quotarig::limiter_bench {

using results::Status;

Matrix::Matrix(std::vector<scenario::Scenario> cells, const std::vector<LimiterVariant>& variants,
               const std::vector<NoiseProfile>& noise_profiles)
    : cells_(std::move(cells)) {
  for (const NoiseProfile noise_profile : noise_profiles) {
    for (size_t cell = 0; cell < cells_.size(); ++cell) {
      const ReferenceJobs references = AddReferenceJobs(cells_[cell], noise_profile);
      for (const LimiterVariant& variant : variants)
        AddEntry(cell, variant, noise_profile, references);
    }
  }
}

// A pod's placement is not known yet, so it gets a solo job for each distinct node configuration.
Matrix::ReferenceJobs Matrix::AddReferenceJobs(const scenario::Scenario& cell,
                                               NoiseProfile noise_profile) {
  ReferenceJobs references;
  for (int node = 0; node < std::ssize(cell.nodes); ++node) {
    if (FindFirstEquivalentNode(cell, node) != node) continue;
    for (const int pod : ListLimitedPods(cell)) {
      scenario::Scenario solo = MakeSoloScenario(cell, pod, node);
      const auto [job, is_new] = job_by_fingerprint_.emplace(
          std::pair(noise_profile, ComputeFingerprint(solo)), jobs_.size());
      references[{pod, node}] = job->second;
      if (!is_new) continue;
      jobs_.push_back(
          {.name = fmt::format("{}:{}", cell.name, cell.pods[pod].name),
           .scenario = MakeVariant(std::move(solo), scenario::ComputeMode::kNone, noise_profile)});
    }
  }
  return references;
}

void Matrix::AddEntry(size_t cell, const LimiterVariant& variant, NoiseProfile noise_profile,
                      const ReferenceJobs& references) {
  const scenario::Scenario& scenario = cells_[cell];
  Entry& entry =
      entries_.emplace_back(Entry{.measurement = {scenario.name, variant.name, noise_profile},
                                  .cell = cell,
                                  .references = references});
  const auto has_mask = [&](int pod) { return scenario.pods[pod].cus.has_value(); };
  const bool is_single_pod = scenario.pods.size() == 1 && scenario.nodes.size() == 1 &&
                             scenario.nodes.front().daemons.empty();
  if (variant.compute == scenario::ComputeMode::kMask &&
      std::ranges::any_of(ListLimitedPods(scenario), has_mask)) {
    entry.measurement.status = Status::kSkipped;
    entry.measurement.message = "a pod has a mask of its own";
  } else if (variant.compute == scenario::ComputeMode::kNone && is_single_pod) {
    entry.job = references.begin()->second;
  } else {
    entry.job = jobs_.size();
    jobs_.push_back({fmt::format("{}:{}", scenario.name, variant.name),
                     MakeVariant(scenario, variant.compute, noise_profile), variant});
  }
}

Measurement Matrix::ComputeScores(const Entry& entry,
                                  const std::vector<Observation>& observations) const {
  Measurement measurement = entry.measurement;
  if (!entry.job) return measurement;
  const auto make_unscored = [&](Status status, std::string message) {
    measurement.status = status;
    measurement.message = std::move(message);
    return measurement;
  };
  const scenario::Scenario& cell = cells_[entry.cell];
  const Observation& run = observations[*entry.job];
  if (run.status != Status::kPassed) return make_unscored(run.status, run.message);

  std::map<int, const PodUsage*> solo;
  for (const int pod : ListLimitedPods(cell)) {
    if (run.pods[pod].gpu_usages.empty()) continue;
    const int node = FindFirstEquivalentNode(cell, run.pods[pod].gpu_usages.front().gpu.node);
    const Observation& reference = observations[entry.references.at({pod, node})];
    if (reference.status != Status::kPassed) {
      return make_unscored(reference.status, fmt::format("when {} ran alone: {}",
                                                         cell.pods[pod].name, reference.message));
    }
    solo[pod] = &reference.pods.back();
  }
  measurement.shares = limiter_bench::ComputeShares(cell, run, solo);
  if (measurement.shares.empty()) {
    return make_unscored(Status::kFailed,
                         cell.file + ": no limited pod completes a kernel, even when alone");
  }
  for (const PodShare& share : measurement.shares) MergeWorst(measurement.metrics, share.metrics);
  return measurement;
}

std::vector<Measurement> Matrix::ComputeScores(const std::vector<Observation>& observations) const {
  std::vector<Measurement> measurements;
  measurements.reserve(entries_.size());
  for (const Entry& entry : entries_) measurements.push_back(ComputeScores(entry, observations));
  return measurements;
}

}  // namespace quotarig::limiter_bench
