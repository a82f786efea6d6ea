// With A = -i H / R for some R of at least the norm of H, exp(-i H) psi is the sum of w_k phi_k.
//
//   phi_0 = psi    phi_1 = A psi    phi_(k+1) = phi_(k-1) + 2 A phi_k
//   w_0 = J_0(R)   w_k = 2 J_k(R)
//
// No phi_k is longer than psi, so the weights that are left out bound the error.
#include <algorithm>
#include <cmath>

#include "simulators/chebyshev_weights.hpp"
#include "simulators/dense/engine/evolution/evolution.hpp"

namespace ketjit {
namespace {

struct Series {
  // `order` is that of the derivatives that it has to be right for.
  Series(const Motion& motion, bool single, int order) {
    const double bound = std::isfinite(motion.bound()) ? motion.bound() : 1;
    parts = std::max(std::ceil(bound / kMostRadius), 1.0);
    const double radius = std::max(bound / parts, kLeastRadius);
    factor = (motion.backwards ? -1 : 1) / (parts * radius);
    weights = chebyshev_weights(radius, order, single ? 1e-8 : 1e-15);
    if (weights.size() % 2) weights.push_back(0);  // The terms are summed in pairs.
  }

  size_t last() const { return weights.size() - 1; }

  double parts;
  double factor;  // From -i H to the A of one part.
  std::vector<double> weights;
};

class Recurrence {
 public:
  Recurrence(const Motion& motion, const Tangents& like, bool pulls)
      : motion_(motion),
        series_(motion, like.layout().reg.single, motion.slots.order + pulls),
        flow_(motion.generator, like),
        coefficients_(flow_.zeros()),
        odd_(flow_.new_state()),
        sum_(flow_.new_state()) {
    motion.coefficients_at(0, coefficients_);
  }

  // With the sign -1, it undoes the evolution.
  void apply(Tangents& state, double sign) {
    for (double part = 0; part < series_.parts; ++part) apply_part(state, sign);
  }

  void reverse(Tangents& state, Tangents& costate) {
    Tangents spare = flow_.new_state();
    WordNumbers gradient = flow_.zeros();
    for (double part = 0; part < series_.parts; ++part) {
      apply_part(state, -1);
      climb(state, 1, nullptr);
      descend(state, costate, spare, gradient);
    }
    motion_.add_gradient(0, gradient);
  }

 private:
  void apply_part(Tangents& state, double sign) {
    sum_.clear();
    climb(state, sign, &sum_);
    std::swap(state, sum_);
  }

  // Leaves the last two phi_k in `even` and `odd_`.
  void climb(Tangents& even, double sign, Tangents* sum) {
    Tangents* const phi[] = {&even, &odd_};
    odd_.clear();
    for (size_t k = 1; k <= series_.last(); ++k) {
      if (k <= 2) flow_.bind(coefficients_, sign * double(k) * series_.factor);
      const Flow::Share share{k % 2 ? sum : nullptr, series_.weights[k - 1], series_.weights[k]};
      flow_.add_product(*phi[1 - k % 2], *phi[k % 2], share);
    }
  }

  // Runs the recurrence down again, and beside it its transpose, which is Clenshaw's:
  // b_k = w_k costate + b_(k+2) - 2 A b_(k+1).
  void descend(Tangents& even, Tangents& costate, Tangents& spare, WordNumbers& gradient) {
    Tangents *const phi[] = {&even, &odd_}, *const b[] = {&sum_, &spare};
    sum_.clear();
    spare.clear();
    flow_.bind(coefficients_, -2 * series_.factor);
    for (size_t k = series_.last(); k > 0; --k) {
      const size_t own = k % 2, lower = 1 - own;
      const double times = k > 1 ? 2 : 1;
      flow_.add_scaled(series_.weights[k], costate, *b[own]);
      flow_.add_overlaps(*b[own], *phi[lower], times * series_.factor, gradient);
      if (k > 1) flow_.add_product(*phi[lower], *phi[own]);
      if (k == 1) flow_.bind(coefficients_, -series_.factor);
      flow_.add_product(*b[own], *b[lower]);
    }
    flow_.add_scaled(series_.weights[0], costate, sum_);
    std::swap(costate, sum_);
  }

  const Motion& motion_;
  const Series series_;
  Flow flow_;
  WordNumbers coefficients_;
  Tangents odd_, sum_;
};

}  // namespace

void expand(const Motion& motion, Tangents& state) {
  Recurrence(motion, state, false).apply(state, 1);
}

void reverse_expansion(const Motion& motion, Tangents& state, Tangents& costate) {
  Recurrence recurrence(motion, state, motion.wanted);
  if (motion.wanted) return recurrence.reverse(state, costate);
  recurrence.apply(state, -1);
  recurrence.apply(costate, -1);
}

}  // namespace ketjit
