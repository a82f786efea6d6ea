// The tangent states of a state vector.
#pragma once

#include "simulators/dense/engine/engine.hpp"
#include "simulators/tangent_states.hpp"

namespace ketjit::runtime {

using PlanOf = const Plan& (*)(const Prepared&);

std::unique_ptr<TangentState> make_tangent_vector(const Register& reg, PlanOf plan_of);

}  // namespace ketjit::runtime
