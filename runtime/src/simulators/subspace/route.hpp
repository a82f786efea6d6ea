// The steps of a circuit in the sector that they lead to: the forward run, and the adjoint sweep.
#pragma once

#include "simulators/subspace/amplitudes.hpp"
#include "simulators/subspace/evolution.hpp"
#include "simulators/subspace/steps.hpp"

namespace ketjit::runtime::subspace {

// What the compiler has found out.
struct Advice {
  std::vector<Wires> groups;  // They decide between ways of joining wires that would all do.
  Wires prepared = 0;         // One basis state of which a prepared state has some.
};

class Route {
 public:
  // For a state that has these charges. The steps must outlive it.
  Route(const Steps& steps, const Charges& start, const Advice& advice);

  const std::shared_ptr<const Sector>& sector() const { return sector_; }

  // Applies the steps before `end`.
  void apply(Amplitudes& state, const Parameters& parameters, size_t end = SIZE_MAX) const;

  // For a route from |0...0>. Adds the gradients of the wanted slots, and consumes both states.
  void sweep(Amplitudes& state, Amplitudes& costate, const Parameters& parameters,
             const uint8_t* wanted, std::array<double*, 2> gradients) const;

 private:
  struct Bound {
    std::vector<Moves> moves;  // For each transition.
    std::vector<Weighted> first;
    std::optional<Evolution> evolution;
  };

  void enter(Amplitudes& state, const Parameters& parameters) const;
  void run(size_t step, const Parameters& parameters, double sign, Amplitudes& state) const;
  void multiply(size_t step, const double* values, bool inverts, Amplitudes& state) const;

  const Steps& steps_;
  std::shared_ptr<const Sector> sector_;
  std::vector<Bound> bound_;
};

}  // namespace ketjit::runtime::subspace
