// The structure of the table's gates, read from the zeros of their matrices.
#pragma once

#include <span>
#include <vector>

#include "simulators/dense/engine/schedule.hpp"

namespace ketjit {

// Bit f is set if a 2x2 matrix is in the family f.
using Forms = uint8_t;

// A gate is a product of commuting pieces. At angle t the entries of a piece are
// constant + cos(frequency t) cosine + sin(frequency t) sine. A fixed gate has frequency 0.
struct Piece {
  enum class Kind {
    kDiagonal,
    kParity,  // A diagonal of two entries, chosen by the parity of the gate's bits.
    kPair,    // A 2x2 matrix on the levels `low` and `high`.
    kDense
  };

  Kind kind;
  Mask low = 0, high = 0;
  double frequency = 0;
  std::vector<Complex> constant{}, cosine{}, sine{};
  Forms forms = 0;
  bool exchanges = false;  // It is the pair [[0, 1], [1, 0]].
};

// For a fixed gate or a rotation.
std::span<const Piece> gate_pieces(int gate);

// exp(-i t P / 2) for the letter P: 0 to 3 for I, X, Y, Z.
const Piece& pauli_piece(int letter);

const Piece& projector_piece(int outcome);

}  // namespace ketjit
