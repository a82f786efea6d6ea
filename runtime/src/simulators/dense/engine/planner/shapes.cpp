#include "simulators/dense/engine/planner/shapes.hpp"

#include <algorithm>
#include <cmath>

#include "program/gates.hpp"

namespace ketjit {
namespace {

using Matrix = std::vector<Complex>;

bool negligible(Complex z) { return std::abs(z) < 1e-15; }

Forms forms_of(const Matrix& entries) {
  const bool diagonal = entries.size() == 2;
  const Complex a = entries.front(), d = entries.back();
  const Complex b = diagonal ? 0 : entries[1], c = diagonal ? 0 : entries[2];
  const bool real_diagonal = negligible(a.imag()) && negligible(d.imag());
  return (negligible(d - conj(a)) && negligible(c + conj(b))) << kQuaternion |
         (real_diagonal && negligible(b.imag()) && negligible(c.imag())) << kReal |
         (real_diagonal && negligible(b.real()) && negligible(c.real())) << kCross;
}

// The piece of the given entries of a dense one. A negative index stands for the number 1.
Piece select(const Piece& whole, Piece::Kind kind, const std::vector<int>& indices) {
  Piece piece{.kind = kind, .frequency = whole.frequency};
  for (int i : indices) {
    piece.constant.push_back(i < 0 ? 1 : whole.constant[i]);
    piece.cosine.push_back(i < 0 ? 0 : whole.cosine[i]);
    piece.sine.push_back(i < 0 ? 0 : whole.sine[i]);
  }
  if (kind == Piece::Kind::kPair || indices.size() == 2) {
    piece.forms = forms_of(piece.constant) & forms_of(piece.cosine) & forms_of(piece.sine);
  }
  piece.exchanges =
      kind == Piece::Kind::kPair && piece.frequency == 0 && piece.constant == Matrix{0, 1, 1, 0};
  return piece;
}

void add_diagonal(const Piece& whole, const std::vector<int>& indices, std::vector<Piece>& pieces) {
  Piece piece = select(whole, Piece::Kind::kDiagonal, indices);
  bool identity = true, by_parity = indices.size() > 2;
  for (size_t i = 0; i < indices.size(); ++i) {
    identity &= piece.constant[i] == 1.0 && piece.cosine[i] == 0.0 && piece.sine[i] == 0.0;
    for (const Matrix* m : {&piece.constant, &piece.cosine, &piece.sine}) {
      by_parity &= (*m)[i] == (*m)[parity(i)];
    }
  }
  if (identity) return;
  pieces.push_back(by_parity ? select(piece, Piece::Kind::kParity, {0, 1}) : piece);
}

void split(const Piece& whole, std::vector<Piece>& pieces) {
  const int size = int(std::lround(std::sqrt(whole.constant.size())));
  std::vector<int> partner(size, -1);
  for (int e = 0; e < size * size; ++e) {
    const int i = e / size, j = e % size;
    if (i == j || (negligible(whole.constant[e]) && negligible(whole.cosine[e]) &&
                   negligible(whole.sine[e]))) {
      continue;
    }
    if ((partner[i] >= 0 && partner[i] != j) || (partner[j] >= 0 && partner[j] != i)) {
      pieces.push_back(whole);
      return;
    }
    partner[i] = j;
    partner[j] = i;
  }
  std::vector<int> diagonal(size, -1);
  for (int i = 0; i < size; ++i) {
    const int j = partner[i];
    if (j < 0) diagonal[i] = i * size + i;
    if (j <= i) continue;
    pieces.push_back(select(whole, Piece::Kind::kPair,
                            {i * size + i, i * size + j, j * size + i, j * size + j}));
    pieces.back().low = i;
    pieces.back().high = j;
  }
  add_diagonal(whole, diagonal, pieces);
}

std::vector<Piece> classify(const GateInfo& gate) {
  std::vector<Piece> pieces;
  const Matrix zero(gate.matrix.size());
  const Piece blank{.kind = Piece::Kind::kDense, .constant = zero, .cosine = zero, .sine = zero};
  if (gate.kind == GateKind::kFixed) {
    Piece whole = blank;
    whole.constant = gate.matrix;
    split(whole, pieces);
  }
  std::vector<double> frequencies;
  for (const Eigenspace& space : gate.eigenspaces) {
    const double frequency = std::abs(space.eigenvalue);
    if (frequency == 0 || std::ranges::count(frequencies, frequency)) continue;
    frequencies.push_back(frequency);
    Piece whole = blank;
    whole.frequency = frequency;
    for (const Eigenspace& other : gate.eigenspaces) {
      for (size_t e = 0; e < zero.size(); ++e) {
        if (std::abs(other.eigenvalue) == frequency) {
          whole.cosine[e] += other.projector[e];
          whole.sine[e] += Complex(0, other.eigenvalue / frequency) * other.projector[e];
        } else {
          whole.constant[e] += other.projector[e];
        }
      }
    }
    split(whole, pieces);
  }
  return pieces;
}

Piece half_turn(const Matrix& identity, const Matrix& pauli) {
  Piece whole{.kind = Piece::Kind::kDense,
              .frequency = 0.5,
              .constant = Matrix(pauli.size()),
              .cosine = identity};
  for (Complex entry : pauli) whole.sine.push_back(Complex(0, -1) * entry);
  std::vector<Piece> pieces;
  split(whole, pieces);
  return pieces.front();
}

}  // namespace

// These tables are never destroyed, since plans point into them until the process has ended.

std::span<const Piece> gate_pieces(int gate) {
  static const auto* const table = [] {
    auto* rows = new std::vector<std::vector<Piece>>;
    for (const GateInfo& info : gate_table()) rows->push_back(classify(info));
    return rows;
  }();
  return (*table)[gate];
}

const Piece& pauli_piece(int letter) {
  static const auto* const table = [] {
    const Matrix identity{1, 0, 0, 1};
    const Complex i(0, 1);
    return new std::vector{half_turn({1}, {1}), half_turn(identity, {0, 1, 1, 0}),
                           half_turn(identity, {0, -i, i, 0}), half_turn(identity, {1, 0, 0, -1})};
  }();
  return (*table)[letter];
}

const Piece& projector_piece(int outcome) {
  static const auto* const table = new std::vector<Piece>{
      {.kind = Piece::Kind::kDiagonal, .constant = {1, 0}, .forms = 1 << kReal | 1 << kCross},
      {.kind = Piece::Kind::kDiagonal, .constant = {0, 1}, .forms = 1 << kReal | 1 << kCross}};
  return (*table)[outcome];
}

}  // namespace ketjit
