// Exact readouts, from the expectation values of Pauli words.
#pragma once

#include <functional>

#include "simulators/stabilizer/tableau.hpp"

namespace ketjit::runtime::stabilizer {

// Unnormalised, so that of the empty word is the probability of the branch.
using Expect = std::function<double(const Word&)>;

// Adds to the result.
void read_exactly(const Readout& readout, const double* values, const Expect& expect,
                  double* result);

}  // namespace ketjit::runtime::stabilizer
