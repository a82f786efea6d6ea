// Tells early that an exact walk has too many branches.
#pragma once

#include "program/program.hpp"
#include "simulators/simulator.hpp"

namespace ketjit::runtime {

// Follows a few branches, with a fair coin wherever both outcomes count. One that splits s times
// estimates the number of branches as 2^s, without bias. So if they are within the limit, the
// product of such estimates over the limit passes any number N with a chance below 1 / N.
// Throws if it passes 10^12, and returns as soon as that looks unlikely.
void forecast_branches(const Setup& setup, Simulator& simulator, const BoundProgram& bound);

}  // namespace ketjit::runtime
