// Runs a program on a simulator that takes all of it at once, in place of the walk.
#pragma once

#include <span>
#include <vector>

#include "simulators/sampling/sampler.hpp"

namespace ketjit::runtime {

// Gives the values of the readouts whose outputs are not empty. If the sampler declines, it returns
// false and leaves zeros.
bool run_whole(const sampling::Sampler& sampler, const Setup& setup, const BoundProgram& bound,
               Random random, const std::vector<std::span<double>>& outputs);

}  // namespace ketjit::runtime
