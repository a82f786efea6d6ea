#include "support/random.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ketjit::runtime {

// Marsaglia and Tsang's method, for shapes of at least 1.
double Random::gamma(double shape) {
  const double d = shape - 1.0 / 3, c = 1 / std::sqrt(9 * d);
  while (true) {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    const double normal = radius * std::cos(2 * std::numbers::pi * uniform());
    const double t = c * normal;
    if (t <= -1) continue;
    // The logarithm of v = (1 + t)^3, less v - 1. Its series serves where the terms cancel.
    const double excess = std::abs(t) < 1e-4 ? -t * t * (4.5 + 0.75 * t * t)
                                             : 3 * std::log1p(t) - t * (3 + t * (3 + t));
    if (std::log(uniform()) < normal * normal / 2 + d * excess) return d * std::pow(1 + t, 3);
  }
}

int64_t Random::binomial(int64_t trials, double probability) {
  if (probability > 0.5) return trials - binomial(trials, 1 - probability);
  if (!(probability > 0)) return 0;
  int64_t successes = 0;
  // The median of the trials' uniform numbers has a beta distribution, and settles half of them.
  while (trials > 32) {
    const int64_t rank = (trials + 1) / 2;
    const double lower = gamma(static_cast<double>(rank));
    const double median = lower / (lower + gamma(static_cast<double>(trials + 1 - rank)));
    if (median < probability) {
      successes += rank;
      trials -= rank;
      probability = (probability - median) / (1 - median);
    } else {
      trials = rank - 1;
      probability /= median;
    }
  }
  while (trials-- > 0) successes += uniform() < probability;
  return successes;
}

int64_t Random::hypergeometric(int64_t total, int64_t marked, int64_t draws) {
  int64_t found = 0;
  // A coin puts each item in the front or the back, and the draws take the front first.
  while (std::min(marked, draws) > 1024 && std::max(marked, draws) < total) {
    const int64_t marked_front = binomial(marked, 0.5);
    const int64_t front = marked_front + binomial(total - marked, 0.5);
    if (draws < front) {
      total = front;
      marked = marked_front;
    } else {
      found += marked_front;
      draws -= front;
      total -= front;
      marked -= marked_front;
    }
  }
  if (marked > draws) std::swap(marked, draws);
  if (draws >= total) return found + marked;
  for (int64_t i = 0; i < marked; ++i) {
    const bool is_drawn = below(total - i) < draws;
    found += is_drawn;
    draws -= is_drawn;
  }
  return found;
}

void Random::ascending(std::span<double> points) {
  double sum = 0;
  for (double& point : points) point = sum -= std::log(uniform());
  const double scale = 1 / (sum - std::log(uniform()));
  for (double& point : points) point = std::min(point * scale, 1 - 0x1p-53);
}

}  // namespace ketjit::runtime
