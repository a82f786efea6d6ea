// The first left singular vectors of a small matrix, which is all that a cut without a derivative
// needs. LAPACK takes four times as long for them, and they are most of the work of a run.
#pragma once

#include <functional>

#include "simulators/mps/matrix.hpp"

namespace ketjit::runtime::mps {

// As `spectrum_by_gram_matrix`, but it may give only as many vectors as `needed` makes of the
// weights.
Spectrum leading_spectrum(const Matrix& matrix,
                          const std::function<int64_t(const std::vector<double>&)>& needed);

}  // namespace ketjit::runtime::mps
