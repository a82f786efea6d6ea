// Matrices, diagonals and prepared states on too many wires for a step. They read their entries
// straight from the slots.
#pragma once

#include "simulators/dense/engine/schedule.hpp"
#include "simulators/dense/engine/tangents.hpp"

namespace ketjit {

void apply_wide(const Wide& wide, const Slots& slots, Tangents& state);

// Takes the costate back and adds the gradient. If `undo`, the state comes as the output and leaves
// as the input; otherwise it is the input throughout.
void reverse_wide(const Wide& wide, const Slots& slots, bool undo, Tangents& state,
                  Tangents& costate);

// Whether the entries are unitary up to rounding.
bool is_unitary(const Suspect& suspect, const double* values, bool single);

}  // namespace ketjit
