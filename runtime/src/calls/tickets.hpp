// Final states that wait for the call that pulls through them.
#pragma once

#include <memory>
#include <vector>

#include "calls/table_cache.hpp"
#include "engine/engine.hpp"

namespace ketjit {

struct KeptStates {
  // What the states were made from.
  Register reg;
  std::shared_ptr<const Decoded> decoded;
  std::vector<std::vector<double>> values;

  std::vector<State> states;  // One for each row of values.
};

// Returns a ticket. The oldest states make room.
int64_t keep_states(KeptStates kept);

// The ticket's states, if they are still there and were made from the same circuit and values.
// Either way the ticket is used up.
std::vector<State> redeem_states(int64_t ticket, const KeptStates& expected);

void release_tickets();

}  // namespace ketjit
