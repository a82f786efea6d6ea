// Shots from a matrix product state.
#pragma once

#include "simulators/mps/chain.hpp"
#include "simulators/simulator.hpp"

namespace ketjit::runtime::mps {

void draw_shots(Chain chain, const Draw& draw, const std::function<void(const BitRows&)>& take);

}  // namespace ketjit::runtime::mps
