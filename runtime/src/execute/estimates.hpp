// Estimates readouts from shots.
#pragma once

#include <memory>

#include "execute/query.hpp"
#include "execute/rounds.hpp"
#include "simulators/simulator.hpp"

namespace ketjit::runtime {

// Consumes a state of so many wires, which need not be normalised. The query is answered at the
// latest when the simulator is flushed.
void estimate(const Query& query, int wires, Simulator& simulator,
              std::shared_ptr<SimulatedState> state, Random random, const Rounds& rounds);

// Adds what does not depend on the final state.
void tally_constants(const Query& query, double discarded_weight = 0);

}  // namespace ketjit::runtime
