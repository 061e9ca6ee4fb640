// Compares two runs of the same scenarios. All functions are pure.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/results/record/recorded_result.h"

namespace quotarig::compare {

enum class DifferenceKind : uint8_t {
  kDiffers,
  kWithinTolerance,
  kNotComparable,  // the backends differ, and only one of them reports the value
};

struct Difference {
  std::string subject;
  std::string metric;
  scenario::Unit unit = scenario::Unit::kNumber;
  std::optional<scenario::Value> a;
  std::optional<scenario::Value> b;
  std::optional<double> percent;  // relative change from `a` to `b`, for numeric measurements
  DifferenceKind kind = DifferenceKind::kDiffers;
};

// Either is null if that run never reached the step.
struct StepPair {
  const record::Step* a = nullptr;
  const record::Step* b = nullptr;

  const record::Step& get_present() const { return a != nullptr ? *a : *b; }
};

enum class ComparisonStatus : uint8_t {
  kMatches,
  kDiffers,
  kSkipped,  // one backend does not support it; the other side ran on another or skipped too
};

// Points into the results that were passed to Compare().
struct Comparison {
  const record::RecordedResult* a = nullptr;  // null if only the other side has the scenario
  const record::RecordedResult* b = nullptr;
  std::vector<StepPair> first_differing_steps;  // one per process, in scenario order
  std::vector<Difference> differences;
  ComparisonStatus status = ComparisonStatus::kDiffers;
};

// Pairs scenarios by name, or regardless of name if each side has exactly one. Numbers may differ
// by `tolerance` percent.
std::vector<Comparison> Compare(std::span<const record::RecordedResult> a,
                                std::span<const record::RecordedResult> b, double tolerance);

// Returns the terminal report, ending with the totals.
std::string FormatComparisons(std::span<const Comparison> comparisons, bool use_color);

}  // namespace quotarig::compare
