// exp(-i H) on a complex state in a sector.
//
// The coefficients of H are a number times constants, so H commutes with its derivatives. They are
// then those of a rotation. The gradient is right along that line, and is never asked for off it.
#pragma once

#include "simulators/subspace/observable.hpp"
#include "simulators/subspace/steps.hpp"

namespace ketjit::runtime::subspace {

class Evolution {
 public:
  // The step must outlive it.
  Evolution(const Sector& sector, const Step& step)
      : step_(step), hamiltonian_(sector, step.terms, step.transitions[0]) {}

  // With the sign -1 it applies the adjoint.
  void apply(const Parameters& parameters, double sign, Amplitudes& state) const;

  // Both states are those after it.
  void pull(const Amplitudes& state, const Amplitudes& costate, const uint8_t* wanted,
            std::array<double*, 2> gradients) const;

 private:
  void add_product(const double* values, double factor, const Amplitudes& from, int component,
                   Amplitudes& to, int target) const;
  void expand(const double* values, double factor, std::span<const double> weights,
              Amplitudes& state) const;

  const Step& step_;
  Observable hamiltonian_;
};

}  // namespace ketjit::runtime::subspace
