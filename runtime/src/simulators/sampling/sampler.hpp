// The interface of a simulator that runs a whole program for all its shots at once.
#pragma once

#include <functional>

#include "simulators/sampling/ledger.hpp"
#include "support/random.hpp"

namespace ketjit::runtime::sampling {

// Shots that have reached the end.
struct Lot {
  const Ledger& ledger;
  std::span<const uint32_t> lanes;  // Each row's lane in the ledger.
  const BitRows& rows;              // Of the wires of the order, in turn.
  int64_t first_shot;
};

struct Order {
  const Script& script;
  std::span<const int> wires;
  std::span<const int> letters;  // For each wire of the register, the basis in which it is read.
  int64_t shots;
  Random random;
  std::function<void(const Lot&)> take;  // Several threads may call it at once.
};

struct Delivery {
  double acceptance = 1;     // The share of the tries that postselection has left.
  bool is_shuffled = false;  // Whether the order of the shots is random.
};

// It may decline at any point, and the walk then runs the program.
class Sampler {
 public:
  virtual bool is_worth_trying(const Program& program) const = 0;
  virtual std::optional<Delivery> sample(const Order& order) const = 0;
  // Adds exact results to those that are not null. Returns false to decline.
  virtual bool evaluate(const Script&, std::span<double* const>) const { return false; }

 protected:
  ~Sampler() = default;
};

}  // namespace ketjit::runtime::sampling
