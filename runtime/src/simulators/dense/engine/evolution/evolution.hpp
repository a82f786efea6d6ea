// Evolutions, which act on the state through its products with their Hamiltonian.
#pragma once

#include "simulators/dense/engine/evolution/generator.hpp"

namespace ketjit {

// The numbers of one evolution, which takes the time 1.
struct Motion {
  // The sum of the sizes of all coefficients, which bounds the norm of H at any time.
  double bound() const;
  // Those of the words at a time from 0 to 1.
  void coefficients_at(double time, WordNumbers& coefficients) const;
  // Adds to the slots a gradient with respect to the coefficients at that time.
  void add_gradient(double time, const WordNumbers& gradient) const;

  const Generator& generator;
  const Slots& slots;
  int64_t slot;
  bool backwards;  // From the time 1 to 0.
  bool wanted;     // Whether its gradient is.
};

// For a constant H, by a series of Chebyshev polynomials. It holds 2 more states, or 3 in reverse.
void expand(const Motion& motion, Tangents& state);
void reverse_expansion(const Motion& motion, Tangents& state, Tangents& costate);

// For any H, by extrapolating the midpoint rule. It holds 4 more states for each one that it moves.
void integrate(const Motion& motion, Tangents& state);
void reverse_integration(const Motion& motion, Tangents& state, Tangents& costate);

// As apply_wide and reverse_wide.
void apply_evolution(const Wide& wide, const Slots& slots, Tangents& state);
void reverse_evolution(const Wide& wide, const Slots& slots, Tangents& state, Tangents& costate);

}  // namespace ketjit
