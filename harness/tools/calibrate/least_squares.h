// Non-linear least squares for a small number of positive variables.
#pragma once

#include <functional>
#include <vector>

namespace quotarig::calibrate {

using Vector = std::vector<double>;

struct Problem {
  // Each residual is in units of its measurement's standard deviation.
  std::function<Vector(const Vector& values)> residuals;
  Vector min;  // positive. A variable is fixed if its `min` equals its `max`
  Vector max;
};

struct Solution {
  Vector values;
  double cost = 0;  // the sum of the squared residuals
};

// Scans each variable coarsely, since the model has plateaus, and then runs Levenberg-Marquardt on
// the variables' logarithms.
Solution Solve(const Problem& problem, const Vector& start);

// Returns the reduced chi-square of `solution`, but at least 1.
double EstimateVariance(const Problem& problem, const Solution& solution);

// Returns the relative standard error of one variable, with the others free to compensate. Uses the
// less constrained direction, so the result is infinite at the edge of a plateau.
double EstimateRelativeError(const Problem& problem, const Solution& solution,
                             size_t variable_index);

}  // namespace quotarig::calibrate
