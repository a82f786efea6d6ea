// Whole batches of a circuit with named channels.
#pragma once

#include "program/channels.hpp"
#include "simulators/dense/engine/engine.hpp"

namespace ketjit::runtime {

// Like the engine's `evaluate`, for a job that lacks the slots of the expansion.
void evaluate_expanded(const Plan& plan, const Expansion& expansion, const Job& job);

}  // namespace ketjit::runtime
