// Final states that wait for the call that pulls through them.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "calls/table_cache.hpp"
#include "engine/engine.hpp"

namespace ketjit::runtime {

// What a state was made from.
struct Origin {
  Register reg;
  std::shared_ptr<const Decoded> decoded;
  std::vector<double> values;
};

// Returns a ticket. The oldest states make room.
int64_t keep_state(Origin origin, State state);

// The ticket's state, if it is still there and has this origin. Either way the ticket is used up.
std::optional<State> redeem_state(int64_t ticket, const Origin& expected);

void release_tickets();

}  // namespace ketjit::runtime
