// Circuits of one table, decoded once.
#pragma once

#include <memory>

#include "engine/engine.hpp"
#include "tape/circuit.hpp"
#include "tape/settings.hpp"

namespace ketjit::runtime {

struct Decoded {
  Circuit circuit;
  std::shared_ptr<const Plan> plan;  // Null unless it is for an exact simulation.
};

// The table's circuit, or null if that is too long to hold at once. Its slots are the real banks.
std::shared_ptr<const Decoded> decode_cached(const Settings& settings, const Table& table);

void release_tables();

}  // namespace ketjit::runtime
