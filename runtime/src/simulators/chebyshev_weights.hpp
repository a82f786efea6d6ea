// The series for exp(-i H), which dense/engine/evolution/chebyshev.cpp explains.
#pragma once

#include <cmath>
#include <vector>

namespace ketjit {

// The least R keeps derivatives finite where H is 0. A larger R than the most is taken in parts.
constexpr double kLeastRadius = 0.05, kMostRadius = 1000;

// As many as it takes for derivatives of this order to be within the tolerance.
inline std::vector<double> chebyshev_weights(double radius, int order, double tolerance) {
  // Miller's recurrence runs down from where the Bessel functions are negligible.
  std::vector<double> weights(size_t(radius + 20 * std::cbrt(radius)) + 32);
  weights.end()[-2] = 1;
  for (size_t k = weights.size() - 2; k > 0; --k) {
    weights[k - 1] = 2 * double(k) / radius * weights[k] - weights[k + 1];
  }
  weights[0] /= 2;
  double total = 0;
  for (size_t k = 0; k < weights.size(); k += 2) total += weights[k];
  for (double& weight : weights) weight /= total;

  const auto last_term = [&] {
    const double k = double(weights.size() - 1);
    return std::abs(weights.back()) * std::pow(k * k / radius, order);
  };
  while (weights.size() > 2 && last_term() < tolerance) weights.pop_back();
  return weights;
}

}  // namespace ketjit
