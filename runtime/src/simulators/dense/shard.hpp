// One device's share of a state vector, with its tangents, in memory that XLA owns.
//
// It is a vector on the local wires, in the engine's layout. Its norm is anything from 0 to 1.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "simulators/dense/engine/engine.hpp"

namespace ketjit::runtime {

struct Shard {
  Register reg;
  int order = 0;
  std::array<std::byte*, 4> components{};
};

// The slots of a plan, and where the gradients of the wanted ones are added.
struct ShardNumbers {
  std::array<const double*, 4> values{};
  std::array<double*, 2> gradients{};
  const uint8_t* wanted = nullptr;
};

// Throws unless the engine can work on so many bytes at that address.
void check_shard(const Register& reg, const void* data, size_t bytes);

// The lanes of the engine's vectors. Shards can exchange their memory only if these agree.
int lanes_of(const Register& reg);

// Sets a component to these first amplitudes, as pairs of reals, and then zeros.
void fill_shard(const Shard& shard, int component, std::span<const double> amplitudes);

// `fresh` promises that only the first amplitude differs from zero.
void apply_to_shard(const Plan& plan, const ShardNumbers& numbers, const Shard& shard, bool fresh);

// Takes a state and its costate back through unitary gates.
void rewind_shard(const Plan& plan, const ShardNumbers& numbers, const Shard& shard,
                  const Shard& costate);

// Adds the last component of each readout to its result. With a costate, it also adds to that.
void read_shard(const Plan& plan, const ShardNumbers& numbers, const Shard& shard, double* results,
                const Shard* costate, const double* cotangents);

// The reals of all the plan's results, which lie one after another.
int64_t size_of_results(const Plan& plan);

// For points in [0, 1), the indices at which the normalised cumulative probability passes them.
void locate_in_shard(const Shard& shard, std::span<const double> points,
                     std::span<int64_t> indices);

}  // namespace ketjit::runtime
