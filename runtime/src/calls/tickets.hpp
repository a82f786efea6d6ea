// Final states that wait for the call that pulls through them.
#pragma once

#include <memory>
#include <vector>

#include "calls/table_cache.hpp"
#include "simulators/simulator.hpp"

namespace ketjit::runtime {

// What a state was made from.
struct Origin {
  int simulator, wires;
  bool single;
  std::shared_ptr<const Unrolled> unrolled;
  std::vector<double> values;
};

// Returns a ticket. The oldest states make room.
int64_t keep_state(Origin origin, std::shared_ptr<SimulatedState> state, double state_bytes);

// The ticket's state, if it is still there and has this origin. Either way the ticket is used up.
std::shared_ptr<SimulatedState> redeem_state(int64_t ticket, const Origin& expected);

void release_tickets();

}  // namespace ketjit::runtime
