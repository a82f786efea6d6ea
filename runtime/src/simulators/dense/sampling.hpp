// Draws shots from a dense state.
#pragma once

#include "simulators/dense/engine/engine.hpp"
#include "simulators/simulator.hpp"

namespace ketjit::runtime {

// The state, of so many wires, need not be normalised.
void draw_shots(const State& state, int wires, const Draw& draw,
                const std::function<void(const BitRows&)>& take);

}  // namespace ketjit::runtime
