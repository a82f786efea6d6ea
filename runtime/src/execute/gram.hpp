// The dot products of many long vectors.
#pragma once

#include <span>
#include <vector>

#include "simulators/tangent_states.hpp"

namespace ketjit::runtime {

// Row by row, that of each of `rows` with each of `columns`. All have one size and precision. If
// the two are the same, only those on and below the diagonal are sure to be there.
std::vector<double> dot_products(std::span<const RealView> rows, std::span<const RealView> columns);

}  // namespace ketjit::runtime
