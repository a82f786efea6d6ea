// Gates as maps on pairs of amplitudes. Nothing here depends on the sector.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "program/operation.hpp"
#include "simulators/subspace/kernels.hpp"

namespace ketjit::runtime::subspace {

struct Step {
  // The first three have an angle t.
  enum Kind {
    kTurn,       // RY(2 t) on each pair.
    kCross,      // RX(-2 t) on each pair.
    kPhase,      // exp(i t) on each amplitude, with its sign in the exponent.
    kMix,        // A constant real matrix on each pair.
    kEvolution,  // exp(-i H), whose coefficients only ever move in proportion.
    kEntries     // A matrix from the slots, with a transition for each of its entries.
  };
  struct Summand {
    int64_t slot;
    double weight;
  };

  bool has_angle() const { return kind <= kPhase; }

  Kind kind;
  std::vector<Transition> transitions;
  std::vector<Summand> summands{};  // Without an angle, each weight is -1 if it is inverted.
  double offset = 0;                // Of the angle.
  Mixing mixing{};
  bool is_lossy = false;
  std::vector<PauliTerm> terms{};  // Of an evolution, whose transition holds its controls.
};

// The operations of one blueprint. Flips and a prepared state act on wires that nothing else has
// touched, and so can come first. Hadamard gates can only end a circuit that is sampled.
struct Steps {
  explicit Steps(std::span<const Operation> operations);

  Wires flips = 0;
  std::optional<Operation> preparation;
  std::vector<Step> steps;
  Wires hadamards = 0;

  std::vector<Wires> blends;  // The wires of matrices, of evolutions and of the prepared state.
  Wires touched = 0;
  bool is_complex = false;
};

}  // namespace ketjit::runtime::subspace
