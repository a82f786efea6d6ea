// The factorisation that moves the centre of a chain, and cuts a bond where that loses nothing.
#pragma once

#include "simulators/mps/matrix.hpp"

namespace ketjit::runtime::mps {

// matrix = isometry * rest, up to columns whose norm is at most `floor`, or that exceed the rank.
// `weight` is the matrix's, and is not zero.
PivotedQr pivoted_qr(const Matrix& matrix, double weight, double floor, int64_t most_rank);

}  // namespace ketjit::runtime::mps
