// The gradient of a circuit on a matrix product state.
//
// Usually it is that of the simulation itself, truncations included, by a tape. But a bond keeps
// only what the state needs, and a gate at the angle 0 has a derivative outside that. A tangent in
// a random direction shows whether this happens. If so, the cotangent is carried back as a state of
// its own, with the bonds that it needs.
#pragma once

#include "program/values.hpp"
#include "simulators/mps/blocks.hpp"
#include "simulators/mps/observables.hpp"

namespace ketjit::runtime::mps {

// Adds to the gradient, and returns the share of the weight that such a cotangent has lost.
double add_gradient(std::span<const Block> blocks, const Observables& observables, int sites,
                    BondLimits limits, const Values& values, Cotangents cotangents,
                    double* gradient);

}  // namespace ketjit::runtime::mps
