// The readouts of a state in a sector, and their cotangents.
#pragma once

#include <optional>

#include "simulators/subspace/observable.hpp"

namespace ketjit::runtime::subspace {

// Where the gradient of the sum of each result times its cotangent goes.
struct Pullback {
  std::span<const double* const> cotangents;  // A null one is zero.
  const uint8_t* wanted;
  std::array<double*, 2> gradients;
  std::optional<Amplitudes> costate{};  // Made by the first readout that needs it.
};

class Readouts {
 public:
  // The readouts must outlive it.
  Readouts(const Sector& sector, std::span<const Readout> readouts, int wires);

  // Adds the last component of each readout to its result, unless that is null or there are none.
  void read(const Amplitudes& state, const Parameters& parameters, std::span<double* const> results,
            Pullback* pullback) const;

 private:
  std::span<const Readout> readouts_;
  int wires_;
  std::vector<Observable> observables_;
};

}  // namespace ketjit::runtime::subspace
