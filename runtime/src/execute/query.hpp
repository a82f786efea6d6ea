// What is asked of a final state.
#pragma once

#include <span>
#include <vector>

#include "program/operation.hpp"

namespace ketjit::runtime {

// Whoever answers it adds to the results: exact values, or sums over shots.
struct Query {
  std::span<const Readout> readouts;
  const double* values = nullptr;  // The slots that the readouts name.
  std::vector<double*> results;    // Null ones are not wanted.
  int64_t shots = 0;
  int64_t first_row = 0;          // Where the rows of samples go.
  std::vector<int64_t> shares{};  // Of the shots, if a round divides them among its bases.
};

}  // namespace ketjit::runtime
