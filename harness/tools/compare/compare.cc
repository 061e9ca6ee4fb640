#include "harness/tools/compare/compare.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "harness/results/evaluation/evaluate.h"
#include "harness/results/run_log/backend_capabilities.h"

namespace quotarig::compare {
namespace {

using record::RecordedResult;
using record::Step;
using OptionalValue = std::optional<scenario::Value>;

template <typename T>
struct ItemPair {
  const T* a = nullptr;
  const T* b = nullptr;
};

// Returns pairs in the order of `a`, then the items only in `b`. Duplicate keys are paired in
// order.
template <typename Range, typename GetKey>
auto PairByKey(const Range& a, const Range& b, GetKey get_key) {
  using Item = typename Range::value_type;
  std::vector<ItemPair<Item>> pairs;
  std::multimap<std::string, size_t> unpaired;
  for (const Item& item : a) {
    unpaired.emplace(std::invoke(get_key, item), pairs.size());
    pairs.push_back({.a = &item});
  }
  for (const Item& item : b) {
    const auto [first, end] = unpaired.equal_range(std::invoke(get_key, item));
    if (first == end) {
      pairs.push_back({.b = &item});
    } else {
      pairs[first->second].b = &item;
      unpaired.erase(first);
    }
  }
  return pairs;
}

constexpr auto kGetMapKey = [](const auto& entry) { return entry.first; };

scenario::Unit GetMetricUnit(std::string_view metric) {
  if (metric == "elapsed_s") return scenario::Unit::kSeconds;
  const auto found = std::ranges::find(scenario::kMetrics, metric, &scenario::MetricInfo::name);
  return found != scenario::kMetrics.end() ? found->unit : scenario::Unit::kNumber;
}

bool HasRun(const RecordedResult& result) { return !result.digest.empty(); }

bool WasUnsupported(const RecordedResult& result) {
  return result.status == GetName(results::Status::kSkipped) &&
         result.message != results::kInterruptedMessage;
}

class ResultComparer {
 public:
  ResultComparer(const RecordedResult& a, const RecordedResult& b, double tolerance)
      : a_(a), b_(b), tolerance_(tolerance), comparison_{&a, &b} {}

  Comparison Run() && {
    if (IsAcceptableSkip(a_, b_) || IsAcceptableSkip(b_, a_))
      return {&a_, &b_, {}, {}, ComparisonStatus::kSkipped};
    AddDifference("scenario", "status", a_.status, b_.status);
    if (!HasRun(a_) || !HasRun(b_)) return std::move(comparison_);
    AddDifference("scenario", "elapsed_s", a_.elapsed_s, b_.elapsed_s);
    if (a_.steps && b_.steps) CompareSteps();
    CompareMetrics();
    CompareChecks();
    // Only runs in virtual time can have equal digests.
    const bool is_exact = tolerance_ == 0 &&
                          run_log::GetCapabilities(a_.backend).has_virtual_time &&
                          run_log::GetCapabilities(b_.backend).has_virtual_time;
    if (is_exact && !HasDifferences()) AddDifference("scenario", "digest", a_.digest, b_.digest);
    comparison_.status = HasDifferences() ? ComparisonStatus::kDiffers : ComparisonStatus::kMatches;
    return std::move(comparison_);
  }

 private:
  static bool IsAcceptableSkip(const RecordedResult& one, const RecordedResult& other) {
    return WasUnsupported(one) &&
           (WasUnsupported(other) || (HasRun(other) && one.backend != other.backend));
  }

  bool HasDifferences() const {
    return !comparison_.first_differing_steps.empty() ||
           std::ranges::count(comparison_.differences, DifferenceKind::kDiffers,
                              &Difference::kind) > 0;
  }

  bool AreWithinTolerance(double a, double b) const {
    return std::abs(b - a) * 100 <= tolerance_ * std::abs(a);
  }

  // A step's execution count may depend on timing, so only the fraction with each status is
  // compared.
  bool AreStepsEquivalent(const Step& a, const Step& b) const {
    const auto get_fraction = [](const Step& step, uint64_t count) {
      double all = 0;
      for (const auto& [status, runs] : step.status_counts) all += static_cast<double>(runs);
      return static_cast<double>(count) / std::max(all, 1.0);
    };
    const auto same_status = [&](const auto& x, const auto& y) {
      return x.first == y.first &&
             AreWithinTolerance(get_fraction(a, x.second), get_fraction(b, y.second));
    };
    const auto same_return = [&](const auto& x, const auto& y) {
      return x.first == y.first &&
             AreWithinTolerance(static_cast<double>(x.second.min),
                                static_cast<double>(y.second.min)) &&
             AreWithinTolerance(static_cast<double>(x.second.max),
                                static_cast<double>(y.second.max));
    };
    return a.action == b.action && a.error.empty() == b.error.empty() &&
           std::ranges::equal(a.status_counts, b.status_counts, same_status) &&
           std::ranges::equal(a.return_values, b.return_values, same_return);
  }

  void CompareSteps() {
    std::vector<StepPair> differing;
    const auto get_key = [](const Step& step) { return step.process + '\n' + step.path; };
    for (const auto& [a, b] : PairByKey(*a_.steps, *b_.steps, get_key)) {
      if (a == nullptr || b == nullptr || !AreStepsEquivalent(*a, *b)) differing.push_back({a, b});
    }
    std::ranges::stable_sort(differing, {},
                             [](const StepPair& pair) { return pair.get_present().order; });
    std::set<std::string> processes;
    for (const StepPair& pair : differing) {
      if (processes.insert(pair.get_present().process).second)
        comparison_.first_differing_steps.push_back(pair);
    }
  }

  void CompareMetrics() {
    for (const auto& [a, b] : PairByKey(a_.metrics, b_.metrics, kGetMapKey)) {
      if (a == nullptr || b == nullptr) {
        AddDifference((a != nullptr ? a : b)->first, "is there", a != nullptr, b != nullptr);
        continue;
      }
      // Skips a metric that one side lacks, since a later release may have added it.
      for (const auto& [metric, value] : a->second) {
        const auto other = b->second.find(metric);
        if (other != b->second.end()) AddDifference(a->first, metric, value, other->second);
      }
    }
  }

  void CompareChecks() {
    for (const auto& [a, b] : PairByKey(a_.checks, b_.checks, &record::Check::name)) {
      const record::Check& check = a != nullptr ? *a : *b;
      const auto status = [](const record::Check* one) {
        return std::string(one != nullptr ? one->status : "not listed");
      };
      const bool is_skipped = status(a) == "skipped" || status(b) == "skipped";
      AddDifference("check " + check.name, "status", status(a), status(b), is_skipped);
      if (a != nullptr && b != nullptr && !check.metric.empty()) {
        AddDifference("check " + check.name, check.metric, a->value, b->value);
      }
    }
  }

  void AddDifference(const std::string& subject, const std::string& metric, const OptionalValue& a,
                     const OptionalValue& b, bool is_unknown = false) {
    if (a == b) return;
    Difference& added = comparison_.differences.emplace_back(
        Difference{subject, metric, GetMetricUnit(metric), a, b});
    if (a_.backend != b_.backend && (is_unknown || !a || !b))
      added.kind = DifferenceKind::kNotComparable;
    const double* from = a ? std::get_if<double>(&*a) : nullptr;
    const double* to = b ? std::get_if<double>(&*b) : nullptr;
    if (from == nullptr || to == nullptr || metric == "exit_code") return;
    // `pending_s` is often 0 in a simulation but never on a real clock, so it is scaled by the run
    // time.
    const double scale = std::abs(metric == "pending_s" ? a_.elapsed_s : *from);
    if (scale == 0) return;
    added.percent = 100 * (*to - *from) / scale;
    if (std::abs(*to - *from) * 100 <= tolerance_ * scale)
      added.kind = DifferenceKind::kWithinTolerance;
  }

  const RecordedResult& a_;
  const RecordedResult& b_;
  const double tolerance_;
  Comparison comparison_;
};

}  // namespace

std::vector<Comparison> Compare(std::span<const RecordedResult> a,
                                std::span<const RecordedResult> b, double tolerance) {
  const bool is_single_pair = a.size() == 1 && b.size() == 1;
  const auto get_name = [&](const RecordedResult& result) {
    return is_single_pair ? "" : result.name;
  };
  std::vector<Comparison> comparisons;
  for (const auto& [in_a, in_b] : PairByKey(a, b, get_name)) {
    comparisons.push_back(in_a != nullptr && in_b != nullptr
                              ? ResultComparer(*in_a, *in_b, tolerance).Run()
                              : Comparison{in_a, in_b});
  }
  return comparisons;
}

}  // namespace quotarig::compare
