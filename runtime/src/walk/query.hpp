// What is asked of a final state.
#pragma once

#include <span>
#include <vector>

#include "engine/circuit.hpp"

namespace ketjit::runtime {

// Whoever answers it adds to the results: exact values, or sums over shots.
struct Query {
  std::span<const Readout> readouts;
  const double* values = nullptr;  // The slots that the readouts name.
  std::vector<double*> results;    // Null ones are not wanted.
  int64_t shots = 0;
  int64_t first_row = 0;  // Where the rows of samples go.
};

// The size of a result, or of one row of samples.
inline int64_t width_of(const Readout& readout, int wires) {
  switch (readout.kind) {
    case Readout::Kind::kProbabilities:
      return int64_t{1} << readout.wires.size();
    case Readout::Kind::kDensity:
      return int64_t{2} << 2 * readout.wires.size();
    case Readout::Kind::kState:
      return int64_t{2} << wires;
    case Readout::Kind::kSamples:
      return std::ssize(readout.wires);
    case Readout::Kind::kMean:
    case Readout::Kind::kValueSamples:
      return readout.size;
    default:
      return 1;
  }
}

// Makes every result NaN.
void poison(const Query& query, int wires);

}  // namespace ketjit::runtime
