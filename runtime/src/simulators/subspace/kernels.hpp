// The loops over the pairs of reals that some moves join. They use threads where those pay.
//
// Each pair has one real in a plane `from`, at the move's source, and one in a plane `to`, at its
// target. A pair may be one real twice. Its weight w is the product of its row's and its column's.
#pragma once

#include <span>

#include "simulators/subspace/sector.hpp"

namespace ketjit::runtime::subspace {

struct Ends {
  double *from, *to;
};

// from' = stay_from from + w back to, and to' = w forth from + stay_to to.
struct Mixing {
  double stay_from, back, forth, stay_to;
};

// The matrix with w forth at (to, from), and w back at (from, to).
struct Coupling {
  double forth, back;
};

// A move with other weights than its signs.
struct Weighted {
  const Move* move;
  const double *rows, *columns;
};

std::vector<Weighted> with_signs(const Moves& moves);

void mix(std::span<const Weighted> moves, const Mixing& mixing, Ends state);

// out += coupling in
void add(std::span<const Weighted> moves, Coupling coupling, Ends in, Ends out);

// <bra|coupling|ket>
double overlap(std::span<const Weighted> moves, Coupling coupling, Ends bra, Ends ket);

// In one loop: the overlap for the coupling {1, -1}, and the mixing of both.
double undo(std::span<const Weighted> moves, const Mixing& mixing, Ends bra, Ends ket);

double dot(const double* a, const double* b, size_t size);
void add_scaled(double factor, const double* from, double* to, size_t size);

}  // namespace ketjit::runtime::subspace
