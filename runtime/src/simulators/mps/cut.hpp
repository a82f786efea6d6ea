// The one step that is not linear: a matrix becomes an isometry times the rest, at a bond.
//
// The isometry is free up to a unitary, and no result depends on that. So its derivative is taken
// to be orthogonal to it, and equal singular values matter only if the cut falls between them.
#pragma once

#include "simulators/mps/tape.hpp"

namespace ketjit::runtime::mps {

struct BondLimits {
  int64_t most_rank = INT64_MAX;
  double cutoff = 0;  // The share of the weight that one cut may drop to make its bond smaller.
};

// What the cuts have lost so far.
struct Losses {
  double weight = 0;   // The share of the state. Rounding errors do not count.
  double tangent = 0;  // The largest part of the tangent, over the norm of the state.
  // Whether a cut lost far more of the tangent than of the state, as at a gate with the angle 0.
  bool misses_a_direction = false;
};

struct Factors {
  Tensor isometry, rest;
};

// The rest has the norm of the matrix. `may_be_full` is a hint that the limit on the rank will
// bind.
Factors cut(const Tensor& matrix, const BondLimits& limits, bool may_be_full, Losses& losses);

}  // namespace ketjit::runtime::mps
