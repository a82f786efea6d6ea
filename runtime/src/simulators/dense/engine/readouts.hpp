// Readouts of a state: their values, and their share of the costate and of the gradient.
#pragma once

#include "simulators/dense/engine/schedule.hpp"
#include "simulators/dense/engine/tangents.hpp"

namespace ketjit {

// One readout of one run. Results and cotangents are listed by element. Either all elements have a
// cotangent or none has; a result may be missing for any.
struct ReadoutTask {
  const Readout& readout;
  const Observable& observable;
  const Slots& slots;
  const Tangents& state;
  Tangents* costate;  // Null without cotangents.
  std::array<double*, kMaxLanes> results{};
  std::array<const double*, kMaxLanes> cotangents{};
};

// Adds to the results, the costate and the slots' gradients.
void measure(const ReadoutTask& task);

// The same for a state vector and a sum of Pauli words.
void measure_pauli_sum(const ReadoutTask& task);

// How many reals a readout's result has.
int64_t result_size(const Register& reg, const Readout& readout);

}  // namespace ketjit
