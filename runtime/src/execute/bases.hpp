// The bases in which shots are measured.
#pragma once

#include <vector>

#include "execute/query.hpp"

namespace ketjit::runtime {

inline constexpr int kY = 2, kZ = 3;

// Readouts that share their samples.
struct Basis {
  struct Term {
    const PauliTerm* term;
    double* result;
  };

  bool is_computational = false;  // It also serves probabilities and samples.
  std::vector<int> letters;       // For each wire, or 0 if no term needs it.
  std::vector<Term> terms;
  int64_t shots_taken = 0;
};

// Groups the wanted Pauli terms qubit-wise. The computational basis, if it is needed, comes last.
std::vector<Basis> choose_bases(const Query& query, int wires);

// The wires that have a letter.
std::vector<int> lettered(const std::vector<int>& letters);
// For the computational basis, these include the wires of what is not wanted.
std::vector<int> steady_wires(const Query& query, const Basis& basis);

}  // namespace ketjit::runtime
