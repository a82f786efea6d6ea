// Draws shots from a state in a sector, in any basis, without leaving the sector.
#pragma once

#include "simulators/simulator.hpp"
#include "simulators/subspace/amplitudes.hpp"

namespace ketjit::runtime::subspace {

// The shots are those of the state after a Hadamard gate on each of some wires.
void draw_shots(const Amplitudes& state, Wires hadamards, const Draw& draw,
                const std::function<void(const BitRows&)>& take);

}  // namespace ketjit::runtime::subspace
