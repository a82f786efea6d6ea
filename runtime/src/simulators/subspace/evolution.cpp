#include "simulators/subspace/evolution.hpp"

#include <algorithm>

#include "simulators/chebyshev_weights.hpp"

namespace ketjit::runtime::subspace {
namespace {

// to += -i factor from
void add_turned(double factor, const Amplitudes& from, int component, Amplitudes& to, int target) {
  const size_t size = from.sector()->size();
  add_scaled(factor, from.data(component, 1), to.data(target, 0), size);
  add_scaled(-factor, from.data(component, 0), to.data(target, 1), size);
}

}  // namespace

// to += -i factor H from
void Evolution::add_product(const double* values, double factor, const Amplitudes& from,
                            int component, Amplitudes& to, int target) const {
  Amplitudes product = from.zeros(1);
  hamiltonian_.add(values, from, component, product, 0);
  add_turned(factor, product, 0, to, target);
}

void Evolution::expand(const double* values, double factor, std::span<const double> weights,
                       Amplitudes& state) const {
  const int components = state.components();
  Amplitudes odd = state.zeros(components), sum = state.zeros(components);
  Amplitudes* const terms[] = {&state, &odd};
  for (size_t k = 0; k < weights.size(); ++k) {
    Amplitudes& term = *terms[k % 2];
    for (int c = 0; c < components; ++c) {
      if (k > 0) add_product(values, k > 1 ? 2 * factor : factor, *terms[1 - k % 2], c, term, c);
      add_scaled(weights[k], term.data(c), sum.data(c), sum.reals());
    }
  }
  state = std::move(sum);
}

void Evolution::apply(const Parameters& parameters, double sign, Amplitudes& state) const {
  sign *= step_.summands[0].weight;
  double bound = 0;
  for (const PauliTerm& term : step_.terms) bound += std::abs(parameters.components[0][term.slot]);
  if (!std::isfinite(bound)) bound = 1;
  const double parts = std::max(std::ceil(bound / kMostRadius), 1.0);
  const double radius = std::max(bound / parts, kLeastRadius);
  const std::vector<double> weights = chebyshev_weights(radius, 0, 1e-16);
  for (double part = 0; part < parts; ++part) {
    expand(parameters.components[0], sign / (parts * radius), weights, state);
  }
  for (int moved = 1; moved < std::min(state.components(), 1 << parameters.order); ++moved) {
    for (int c = 0; parameters.components[moved] && c < state.components(); ++c) {
      if (!(c & moved)) add_product(parameters.components[moved], sign, state, c, state, c | moved);
    }
  }
}

void Evolution::pull(const Amplitudes& state, const Amplitudes& costate, const uint8_t* wanted,
                     std::array<double*, 2> gradients) const {
  Amplitudes turned = state.zeros(state.components());
  for (int c = 0; c < state.components(); ++c) {
    add_turned(step_.summands[0].weight, state, c, turned, c);
    for_each_share(c, [&](int a, int b) {
      hamiltonian_.pull(costate, a, turned, b, 1, wanted, gradients[c]);
    });
  }
}

}  // namespace ketjit::runtime::subspace
