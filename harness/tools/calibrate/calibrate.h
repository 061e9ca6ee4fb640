// Fits a device profile to the results of the calibration sweeps. All functions are pure.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/results/evaluation/result.h"
#include "harness/tools/calibrate/sweeps.h"

namespace quotarig::calibrate {

struct DataPoint {
  std::string name;
  Reduction reduction = Reduction::kSpeed;
  double measured = 0;
  double base_prediction = 0;
  double fitted_prediction = 0;
};

enum class FitStatus : uint8_t {
  kFitted,
  kKept,     // the data do not determine it, and are consistent with the base value
  kAssumed,  // the data do not determine it, but rule out the base value
};

struct Estimate {
  std::string name;
  bool is_time = false;  // the values are then nanoseconds
  double base_value = 0;
  double fitted_value = 0;
  double relative_error = 0;  // standard error divided by the value; may be infinite
  FitStatus status = FitStatus::kFitted;
};

struct Calibration {
  std::vector<Estimate> estimates;
  std::vector<DataPoint> points;
};

// Throws std::runtime_error if `results` has no measurement for one of the microbenchmarks.
Calibration Calibrate(const sim::DeviceProfile& base, std::span<const Sweep> sweeps,
                      std::span<const results::Result> results);

// Returns the terminal report: each data point, each parameter, and the residual error.
std::string FormatCalibration(const Calibration& calibration, bool use_color);

// Returns a profile file. `base` is the value of its `base` key, and `origin` becomes its header
// comment.
std::string FormatProfile(const Calibration& calibration, const std::string& base,
                          const std::string& origin);

}  // namespace quotarig::calibrate
