// The first left singular vectors of a matrix. For small ones, which are most of the work of a run,
// LAPACK takes several times as long.
#pragma once

#include <functional>

#include "simulators/mps/matrix.hpp"

namespace ketjit::runtime::mps {

// As `spectrum_by_gram_matrix`, but it may give only as many vectors as `needed` makes of the
// weights. `weight` is the matrix's.
Spectrum leading_spectrum(const Matrix& matrix, double weight,
                          const std::function<int64_t(const std::vector<double>&)>& needed);

}  // namespace ketjit::runtime::mps
