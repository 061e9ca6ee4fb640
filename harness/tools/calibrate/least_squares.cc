#include "harness/tools/calibrate/least_squares.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>

namespace quotarig::calibrate {
namespace {

using Columns = std::vector<Vector>;

double Dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// Sets `a` to a - factor x b.
void Subtract(Vector& a, double factor, const Vector& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] -= factor * b[i];
}

// The x that minimises |target - columns x|^2 + damping |x|^2. The normal equations are positive
// definite, so elimination needs no pivots.
Vector SolveRidgeRegression(const Columns& columns, const Vector& target, double damping) {
  const size_t n = columns.size();
  Columns rows(n, Vector(n + 1));
  for (size_t i = 0; i < n; ++i) {
    for (size_t j = 0; j < n; ++j) rows[i][j] = Dot(columns[i], columns[j]);
    rows[i][i] += damping;
    rows[i][n] = Dot(columns[i], target);
  }
  for (size_t i = 0; i < n; ++i) {
    for (size_t j = 0; j < n; ++j) {
      if (j != i) Subtract(rows[j], rows[j][i] / rows[i][i], rows[i]);
    }
  }
  Vector x(n);
  for (size_t i = 0; i < n; ++i) x[i] = rows[i][n] / rows[i][i];
  return x;
}

Solution Evaluate(const Problem& problem, Vector values) {
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = std::clamp(values[i], problem.min[i], problem.max[i]);
  }
  const Vector residuals = problem.residuals(values);
  return {std::move(values), Dot(residuals, residuals)};
}

Vector ScaleVariable(Vector values, size_t variable_index, double log_factor) {
  values[variable_index] *= std::exp(log_factor);
  return values;
}

// The derivatives of the residuals with respect to the logarithms of the variables.
Columns ComputeJacobian(const Problem& problem, const Vector& values, size_t point_count) {
  constexpr double kStep = 0.01;  // well above the model's rounding to nanoseconds
  Columns columns(values.size(), Vector(point_count));
  for (size_t i = 0; i < values.size(); ++i) {
    if (problem.min[i] == problem.max[i]) continue;
    Subtract(columns[i], -0.5 / kStep, problem.residuals(ScaleVariable(values, i, kStep)));
    Subtract(columns[i], 0.5 / kStep, problem.residuals(ScaleVariable(values, i, -kStep)));
  }
  return columns;
}

void ScanCoordinates(const Problem& problem, Solution& best) {
  for (size_t i = 0; i < best.values.size(); ++i) {
    if (problem.min[i] == problem.max[i]) continue;
    const Vector from = best.values;
    for (const double log_factor : {-0.5, 0.5, -1.0, 1.0, -2.0, 2.0, -4.0, 4.0}) {
      Solution candidate = Evaluate(problem, ScaleVariable(from, i, log_factor));
      if (candidate.cost < best.cost) best = std::move(candidate);
    }
  }
}

void RunLevenbergMarquardt(const Problem& problem, Solution& best) {
  constexpr int kMaxIterations = 40;
  constexpr int kMaxAttempts = 12;
  constexpr double kMinImprovement = 1e-3;
  double damping = 1;
  for (int step = 0; step < kMaxIterations; ++step) {
    const Vector residuals = problem.residuals(best.values);
    const Columns jacobian = ComputeJacobian(problem, best.values, residuals.size());
    const double before = best.cost;
    for (int attempt = 0; attempt < kMaxAttempts && best.cost >= before; ++attempt) {
      const Vector deltas = SolveRidgeRegression(jacobian, residuals, damping);
      Vector values = best.values;
      for (size_t i = 0; i < values.size(); ++i)
        values[i] *= std::exp(-std::clamp(deltas[i], -1.0, 1.0));
      Solution candidate = Evaluate(problem, std::move(values));
      damping = candidate.cost < before ? std::max(damping / 10, 1e-2) : damping * 10;
      if (candidate.cost < before) best = std::move(candidate);
    }
    if (before - best.cost < kMinImprovement) return;
  }
}

}  // namespace

Solution Solve(const Problem& problem, const Vector& start) {
  Solution best = Evaluate(problem, start);
  // The second scan may find a gradient that was zero before the other variables converged.
  for (int pass = 0; pass < 2; ++pass) {
    ScanCoordinates(problem, best);
    RunLevenbergMarquardt(problem, best);
  }
  return best;
}

double EstimateVariance(const Problem& problem, const Solution& solution) {
  const auto degrees_of_freedom =
      std::ssize(problem.residuals(solution.values)) - std::ssize(solution.values);
  return std::max(
      1.0, solution.cost / static_cast<double>(std::max<std::ptrdiff_t>(degrees_of_freedom, 1)));
}

double EstimateRelativeError(const Problem& problem, const Solution& solution,
                             size_t variable_index) {
  constexpr double kStep = 0.1;
  const double variance = EstimateVariance(problem, solution);
  const Vector residuals = problem.residuals(solution.values);
  Columns others = ComputeJacobian(problem, solution.values, residuals.size());
  others.erase(others.begin() + static_cast<std::ptrdiff_t>(variable_index));
  double worst = 0;
  for (const double step : {-kStep, kStep}) {
    Vector change = problem.residuals(ScaleVariable(solution.values, variable_index, step));
    Subtract(change, 1, residuals);
    // The damping prevents another variable from compensating with an implausibly large change.
    const Vector deltas = SolveRidgeRegression(others, change, variance);
    for (size_t i = 0; i < others.size(); ++i) Subtract(change, deltas[i], others[i]);
    const double unexplained = Dot(change, change);
    worst = std::max(worst, unexplained > 0 ? kStep * std::sqrt(variance / unexplained) : INFINITY);
  }
  return worst;
}

}  // namespace quotarig::calibrate
