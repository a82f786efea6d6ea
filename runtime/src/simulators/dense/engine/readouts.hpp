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

// Consumes the gradient of a group's table. Calls add(number of a term, lane, its gradient there).
template <typename Add>
void add_term_overlaps(const Observable& observable, const TermGroup& group, size_t width,
                       double* table, Add add) {
  const size_t size = width << group.bits;
  for (size_t half = width; half < size; half *= 2) {
    for (size_t first = 0; first < size; first += 2 * half) {
      for (size_t i = first; i < first + half; ++i) {
        const double a = table[i], b = table[i + half];
        table[i] = a + b;
        table[i + half] = a - b;
      }
    }
  }
  for (size_t t = group.first_term; t < group.first_term + group.terms; ++t) {
    const TermGroup::Term& term = observable.terms[t];
    for (size_t lane = 0; lane < width; ++lane) {
      const double value = table[term.frequency * width + lane];
      add(t, lane, term.negative != parity(lane & term.lane_sign) ? -value : value);
    }
  }
}

// How many reals a readout's result has.
int64_t result_size(const Register& reg, const Readout& readout);

}  // namespace ketjit
