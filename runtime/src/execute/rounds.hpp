// On the simulators for noise, each basis has shots of its own from the start of the circuit.
//
// Bases that shared a branch would share its outcomes, and on pure states also the noise that led
// to them. So a circuit that measures is walked once for each basis, as a device would run it.
#pragma once

#include <span>

#include "program/operation.hpp"

namespace ketjit::runtime {

class Rounds {
 public:
  // From the readouts of the first branch that ends. Later calls do nothing.
  void plan(std::span<const Readout> readouts, int wires);

  // Returns false after the last.
  bool advance();
  size_t current() const { return current_; }

  // The first round has the computational basis, and all that is not a basis.
  bool is_first() const { return current_ == 0; }
  // Whether this round has that one of the other bases.
  bool takes(size_t basis) const;

 private:
  bool is_planned_ = false;
  size_t count_ = 1, current_ = 0;
  size_t first_turned_ = 0;  // The round of the first basis that is not computational.
};

}  // namespace ketjit::runtime
