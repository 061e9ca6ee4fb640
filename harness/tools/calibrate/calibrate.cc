#include "harness/tools/calibrate/calibrate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

#include "harness/scenario/schema/profiles.h"
#include "harness/tools/calibrate/least_squares.h"
#include "harness/tools/calibrate/predict.h"

namespace quotarig::calibrate {
namespace {

// The lower bound on a data point's relative noise, however consistent its iterations were.
constexpr double kMinRelativeNoise = 0.005;
// A parameter with a larger standard error is not written as fitted.
constexpr double kMaxRelativeError = 0.25;

struct FitParameter {
  std::string_view name;
  ParameterGroup parameter_group;
  double min;  // in addition to the profile's bounds; in nanoseconds for a time
};

// Sorted by parameter group.
constexpr FitParameter kFitParameters[] = {
    {"launch_cost", ParameterGroup::kDispatch, 50},
    {"dispatch_latency", ParameterGroup::kDispatch, 50},
    {"barrier_time", ParameterGroup::kDispatch, 50},
    {"allocate_cost", ParameterGroup::kAllocate, 50},
    {"free_cost", ParameterGroup::kFree, 50},
    {"compute_watts", ParameterGroup::kKernels, 1},
    {"memory_watts", ParameterGroup::kKernels, 1},
    {"cus_to_saturate_memory", ParameterGroup::kKernels, 1},
    {"memory_knee", ParameterGroup::kKernels, 1},
    {"priority_weight", ParameterGroup::kKernels, 1},
    {"host_link_bytes_per_s", ParameterGroup::kHostLink, 1},
    {"memory_bytes_per_s", ParameterGroup::kMemory, 1},
};

const scenario::ProfileParameter& FindParameter(std::string_view name) {
  const std::span<const scenario::ProfileParameter> all = scenario::GetProfileParameters();
  return *std::ranges::find(all, name, &scenario::ProfileParameter::name);
}

using TimeMember = Duration sim::DeviceProfile::*;
using NumberMember = double sim::DeviceProfile::*;

double GetParameter(const sim::DeviceProfile& profile,
                    const scenario::ProfileParameter& parameter) {
  const auto* time = std::get_if<TimeMember>(&parameter.member);
  return time != nullptr ? static_cast<double>((profile.**time).count())
                         : profile.*std::get<NumberMember>(parameter.member);
}

void SetParameter(sim::DeviceProfile& profile, const scenario::ProfileParameter& parameter,
                  double value) {
  if (const auto* time = std::get_if<TimeMember>(&parameter.member)) {
    profile.** time = sim::RoundToDuration(value);
  } else {
    profile.*std::get<NumberMember>(parameter.member) = value;
  }
}

double RoundToFourDigits(double value) {
  const int decimals = 3 - static_cast<int>(std::floor(std::log10(value)));
  const double scale = std::pow(10, std::abs(decimals));
  return decimals > 0 ? std::round(value * scale) / scale : std::round(value / scale) * scale;
}

using IterationTimes = std::map<std::string, double>;  // seconds, by microbenchmark name

double ComputePointValue(const Microbenchmark& benchmark, double time_s, double reference) {
  switch (benchmark.reduction) {
    case Reduction::kSpeed:
      return 100 * reference / time_s;
    case Reduction::kExtraTime:
      return (time_s - reference) / benchmark.workload.count;
    case Reduction::kRate:
      return static_cast<double>(benchmark.workload.size.count()) / time_s;
    default:
      return time_s / benchmark.workload.count;
  }
}

double GetReferenceTime(const Microbenchmark& benchmark, const IterationTimes& times) {
  return benchmark.reference.empty() ? 0 : times.at(benchmark.reference);
}

double ComputePointValue(const Microbenchmark& benchmark, const IterationTimes& times) {
  return ComputePointValue(benchmark, times.at(benchmark.name), GetReferenceTime(benchmark, times));
}

class Fitter {
 public:
  Fitter(const sim::DeviceProfile& base, std::span<const Sweep> sweeps,
         std::span<const results::Result> results)
      : base_(base), profile_(base) {
    for (const Sweep& sweep : sweeps) {
      for (const BenchmarkGroup& group : sweep.groups) {
        for (size_t i = 0; i < group.size(); ++i) benchmarks_.push_back({&group, i});
      }
    }
    for (const BenchmarkRef& ref : benchmarks_) ReadMeasurement(ref.benchmark(), results);
  }

  Calibration Run() && {
    for (std::span<const FitParameter> rest = kFitParameters; !rest.empty();) {
      const auto count =
          std::ranges::count(rest, rest.front().parameter_group, &FitParameter::parameter_group);
      Fit(rest.first(count));
      rest = rest.subspan(count);
    }
    const IterationTimes before = Predict(base_, std::nullopt);
    const IterationTimes after = Predict(profile_, std::nullopt);
    for (const BenchmarkRef& ref : benchmarks_) {
      const Microbenchmark& benchmark = ref.benchmark();
      if (benchmark.reduction == Reduction::kReference) continue;
      calibration_.points.push_back(
          {benchmark.name, benchmark.reduction, ComputePointValue(benchmark, medians_),
           ComputePointValue(benchmark, before), ComputePointValue(benchmark, after)});
    }
    return std::move(calibration_);
  }

 private:
  struct BenchmarkRef {
    const BenchmarkGroup* group;
    size_t index;
    const Microbenchmark& benchmark() const { return (*group)[index]; }
  };

  void ReadMeasurement(const Microbenchmark& benchmark, std::span<const results::Result> results) {
    constexpr double kDeviationsToP90 = 1.28;  // of a normal distribution
    for (const results::Result& result : results) {
      if (result.pods.empty() || !result.pods[0].sequences.contains(benchmark.name)) continue;
      const results::Metrics& metrics = result.pods[0].sequences.at(benchmark.name);
      const double median = std::get<double>(metrics.at(scenario::Metric::kLatencyP50).value());
      const double p90 = std::get<double>(metrics.at(scenario::Metric::kLatencyP90).value());
      medians_[benchmark.name] = std::max(median, 1e-9);
      deviations_[benchmark.name] = (p90 - median) / kDeviationsToP90;
      return;
    }
    throw std::runtime_error(fmt::format(
        "the sweep results have no measurement for microbenchmark \"{}\"", benchmark.name));
  }

  // Propagates the standard deviations of the benchmark's and its reference's times to the point's
  // value.
  double EstimateNoise(const Microbenchmark& benchmark) const {
    const double time_s = medians_.at(benchmark.name);
    const double reference = GetReferenceTime(benchmark, medians_);
    const double value = ComputePointValue(benchmark, time_s, reference);
    const double own =
        ComputePointValue(benchmark, time_s + deviations_.at(benchmark.name), reference) - value;
    const double other =
        ComputePointValue(benchmark, time_s, reference + GetReferenceTime(benchmark, deviations_)) -
        value;
    return std::max(std::hypot(own, other, kMinRelativeNoise * value), 1e-9);
  }

  IterationTimes Predict(const sim::DeviceProfile& profile,
                         std::optional<ParameterGroup> parameter_group) const {
    IterationTimes times;
    for (const BenchmarkRef& ref : benchmarks_) {
      if (parameter_group.value_or(ref.benchmark().parameter_group) !=
          ref.benchmark().parameter_group)
        continue;
      times[ref.benchmark().name] = PredictIterationTime(profile, *ref.group, ref.index);
    }
    return times;
  }

  Vector ComputeResiduals(std::span<const FitParameter> fit_parameters,
                          const Vector& values) const {
    sim::DeviceProfile profile = profile_;
    for (size_t i = 0; i < values.size(); ++i) {
      SetParameter(profile, FindParameter(fit_parameters[i].name), values[i]);
    }
    const IterationTimes predicted = Predict(profile, fit_parameters[0].parameter_group);
    Vector residuals;
    for (const BenchmarkRef& ref : benchmarks_) {
      const Microbenchmark& benchmark = ref.benchmark();
      if (benchmark.parameter_group != fit_parameters[0].parameter_group ||
          benchmark.reduction == Reduction::kReference)
        continue;
      residuals.push_back(
          (ComputePointValue(benchmark, predicted) - ComputePointValue(benchmark, medians_)) /
          EstimateNoise(benchmark));
    }
    return residuals;
  }

  void Fit(std::span<const FitParameter> fit_parameters) {
    Problem problem{[&](const Vector& values) { return ComputeResiduals(fit_parameters, values); }};
    std::vector<Estimate> estimates;
    Vector start;
    for (const FitParameter& fit_parameter : fit_parameters) {
      const scenario::ProfileParameter& parameter = FindParameter(fit_parameter.name);
      problem.min.push_back(std::max(fit_parameter.min, static_cast<double>(parameter.min)));
      problem.max.push_back(static_cast<double>(parameter.max));
      start.push_back(GetParameter(base_, parameter));
      estimates.push_back({std::string(fit_parameter.name),
                           std::holds_alternative<TimeMember>(parameter.member), start.back()});
    }
    Solution best = Solve(problem, start);
    for (size_t i = 0; i < start.size(); ++i) {
      estimates[i].relative_error = EstimateRelativeError(problem, best, i);
    }
    // Two standard errors.
    const double max_cost = best.cost + 4 * EstimateVariance(problem, best);
    for (size_t i = 0; i < start.size(); ++i) {
      if (estimates[i].relative_error <= kMaxRelativeError) continue;
      Problem constrained = problem;
      constrained.min[i] = constrained.max[i] = start[i];
      Solution candidate = Solve(constrained, best.values);
      estimates[i].status = candidate.cost <= max_cost ? FitStatus::kKept : FitStatus::kAssumed;
      if (estimates[i].status == FitStatus::kAssumed) continue;
      problem = std::move(constrained);
      best = std::move(candidate);
    }
    for (size_t i = 0; i < start.size(); ++i) {
      const scenario::ProfileParameter& parameter = FindParameter(fit_parameters[i].name);
      if (estimates[i].status != FitStatus::kKept) {
        SetParameter(profile_, parameter, RoundToFourDigits(best.values[i]));
      }
      estimates[i].fitted_value = GetParameter(profile_, parameter);
      calibration_.estimates.push_back(estimates[i]);
    }
  }

  const sim::DeviceProfile& base_;
  sim::DeviceProfile profile_;  // includes the parameters fitted so far
  std::vector<BenchmarkRef> benchmarks_;
  IterationTimes medians_;
  IterationTimes deviations_;
  Calibration calibration_;
};

}  // namespace

Calibration Calibrate(const sim::DeviceProfile& base, std::span<const Sweep> sweeps,
                      std::span<const results::Result> results) {
  return Fitter(base, sweeps, results).Run();
}

}  // namespace quotarig::calibrate
