// The method of Gragg, Bulirsch and Stoer. Level j crosses a step in 2j leaps of the midpoint rule,
//
//   z_0 = psi    z_1 = z_0 + h A(0) z_0    z_(m+1) = z_(m-1) + 2 h A(m h) z_m
//
// whose error is a series in h^2. A weighted sum of the levels cancels its first terms. The sum
// without the first level differs from it by more than its error, and so chooses the steps.
//
// The gradient is the integral of Re <costate| dA |state>, which the same leaps sum up.
#include <algorithm>
#include <cmath>

#include "simulators/dense/engine/evolution/evolution.hpp"

namespace ketjit {
namespace {

struct Rule {
  int levels;        // More of them would magnify rounding errors.
  double tolerance;  // For each step, relative to the norm.
  double longest;    // Of a step, so that the polynomials of the gradient are integrated well.
};

constexpr Rule kDoubleRule{8, 1e-9, 1}, kSingleRule{4, 1e-6, 0.25};

// In radians of the bound of H. A step of the first size needs no check, if it is short in time
// too.
constexpr double kSafeAngle = 0.1, kFirstAngle = 3.5, kWidestAngle = 6, kSafeLength = 1.0 / 32;

// That of a level, in the extrapolation from the levels `first` to `last`.
double weight_of(int level, int first, int last) {
  double weight = level >= first;
  for (int other = first; other <= last; ++other) {
    if (other != level) weight *= double(level * level) / double(level * level - other * other);
  }
  return weight;
}

class Integration {
 public:
  // With a costate, both go back.
  Integration(const Motion& motion, Tangents& state, Tangents* costate)
      : motion_(motion),
        rule_(state.layout().reg.single ? kSingleRule : kDoubleRule),
        direction_(motion.backwards != (costate != nullptr) ? -1 : 1),
        flow_(motion.generator, state),
        coefficients_(flow_.zeros()) {
    for (Tangents* const moved : {&state, costate}) {
      if (!moved) continue;
      tracks_.push_back(
          {*moved, {flow_.new_state(), flow_.new_state()}, flow_.new_state(), flow_.new_state()});
    }
    const int points = rule_.levels * (rule_.levels + 1) / 2;
    if (motion.wanted) overlaps_.resize(points, {0, flow_.zeros()});
  }

  void run() {
    const double bound = std::isfinite(motion_.bound()) ? std::max(motion_.bound(), 1e-3) : 1;
    const double safe = std::min(kSafeAngle / bound, kSafeLength);
    const double longest = std::min(kWidestAngle / bound, rule_.longest);
    double allowed = std::min(kFirstAngle / bound, longest);
    for (double left = 1; left > 0;) {
      const double length = left / std::ceil(left / allowed);
      const double error = attempt(direction_ > 0 ? 1 - left : left, direction_ * length);
      // NaN passes, and spreads to the results.
      if (!(error > 1) || allowed <= safe) {
        accept();
        left -= length;
      }
      if (std::isnan(error)) return;
      const double growth = 0.9 * std::pow(error, -1.0 / (2 * rule_.levels - 1));
      allowed = std::clamp(length * std::clamp(growth, 0.2, 4.0), safe, longest);
    }
  }

 private:
  struct Track {
    Tangents& start;
    std::array<Tangents, 2> z;  // By the parity of m.
    Tangents end, error;
  };

  struct Overlap {
    double time;
    WordNumbers values;
  };

  // Returns the error as a share of the tolerance.
  double attempt(double time, double step) {
    for (Track& track : tracks_) {
      track.end.clear();
      track.error.clear();
    }
    next_overlap_ = 0;
    for (int level = 1; level <= rule_.levels; ++level) leap(level, time, step);
    double worst = 0;
    for (const Track& track : tracks_) {
      const auto errors = flow_.norms(track.error), norms = flow_.norms(track.end);
      for (int c = 0; c < track.end.count(); ++c) {
        if (!std::isfinite(norms[c]) && c == 0) return NAN;
        if (errors[c] > 0) worst = std::max(worst, errors[c] / (rule_.tolerance * norms[c]));
      }
    }
    return worst;
  }

  void leap(int level, double time, double step) {
    const double h = step / (2 * level), weight = weight_of(level, 1, rule_.levels);
    for (Track& track : tracks_) {
      for (Tangents& z : track.z) z.assign(track.start);
    }
    for (int m = 0; m < 2 * level; ++m) {
      motion_.coefficients_at(time + m * h, coefficients_);
      flow_.bind(coefficients_, m ? 2 * h : h);
      for (Track& track : tracks_) flow_.add_product(track.z[m % 2], track.z[1 - m % 2]);
      if (m % 2 == 0 || !motion_.wanted) continue;
      Overlap& overlap = overlaps_[next_overlap_++];
      overlap.time = time + m * h;
      for (std::vector<double>& values : overlap.values) std::ranges::fill(values, 0);
      flow_.add_overlaps(tracks_[1].z[1], tracks_[0].z[1], -2 * h * weight, overlap.values);
    }
    // The weights add up to 1, so they may act on the changes, whose rounding errors are smaller.
    for (Track& track : tracks_) {
      flow_.add_scaled(-1, track.start, track.z[0]);
      flow_.add_scaled(weight, track.z[0], track.end);
      flow_.add_scaled(weight - weight_of(level, 2, rule_.levels), track.z[0], track.error);
      if (level == rule_.levels) flow_.add_scaled(1, track.start, track.end);
    }
  }

  void accept() {
    for (Track& track : tracks_) std::swap(track.start, track.end);
    for (const Overlap& overlap : overlaps_) motion_.add_gradient(overlap.time, overlap.values);
  }

  const Motion& motion_;
  const Rule rule_;
  const double direction_;
  Flow flow_;
  WordNumbers coefficients_;
  std::vector<Track> tracks_;
  std::vector<Overlap> overlaps_;  // Those of the latest attempt.
  size_t next_overlap_ = 0;
};

}  // namespace

void integrate(const Motion& motion, Tangents& state) { Integration(motion, state, nullptr).run(); }

void reverse_integration(const Motion& motion, Tangents& state, Tangents& costate) {
  Integration(motion, state, &costate).run();
}

}  // namespace ketjit
