// Estimates readouts from shots.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/engine.hpp"
#include "support/random.hpp"
#include "walk/query.hpp"

namespace ketjit::runtime {

// Readouts that share their samples.
struct Basis {
  struct Term {
    const PauliTerm* term;
    double* result;
  };

  bool is_computational = false;  // It also serves probabilities and samples.
  std::vector<int> letters;       // For each wire, or 0 if no term needs it.
  std::vector<Term> terms;

  // The gates after which measuring Z measures these letters.
  std::vector<Operation> rotation() const;
};

// Groups the wanted Pauli terms qubit-wise. The computational basis, if it is needed, comes last.
std::vector<Basis> choose_bases(const Query& query, int wires);

// A shot is a number of `words_for(wires)` words, the lowest first, whose highest bit is wire 0.
inline int words_for(int wires) { return wires > 64 ? (wires + 63) / 64 : 1; }

// Adds shots in a basis to the results. `first_shot` counts those that it has been given before.
// Each shot stands for its number of `repeats`, if there are any.
void tally(const Query& query, const Basis& basis, int wires, std::span<const uint64_t> shots,
           int64_t first_shot, std::span<const int64_t> repeats = {});

// Adds what does not depend on the final state.
void tally_constants(const Query& query);

// Answers the query from a simulated state, which need not be normalised.
void estimate(const Query& query, const Register& reg, State state, Random random);

}  // namespace ketjit::runtime
