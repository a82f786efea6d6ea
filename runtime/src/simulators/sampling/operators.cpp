#include "simulators/sampling/operators.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ketjit::runtime::sampling {

Matrix Matrix::identity(size_t size) {
  Matrix matrix(size);
  for (size_t i = 0; i < size; ++i) matrix(i, i) = 1;
  return matrix;
}

Matrix Matrix::operator*(const Matrix& other) const {
  Matrix product(size);
  for (size_t i = 0; i < size; ++i) {
    for (size_t k = 0; k < size; ++k) {
      const Complex factor = (*this)(i, k);
      for (size_t j = 0; factor != 0.0 && j < size; ++j) product(i, j) += factor * other(k, j);
    }
  }
  return product;
}

Matrix Matrix::adjoint() const {
  Matrix result(size);
  for (size_t i = 0; i < size; ++i) {
    for (size_t j = 0; j < size; ++j) result(i, j) = std::conj((*this)(j, i));
  }
  return result;
}

bool Matrix::is_near(const Matrix& other, double tolerance) const {
  return std::ranges::equal(entries, other.entries, [&](Complex a, Complex b) {
    return std::norm(a - b) <= tolerance * tolerance;
  });
}

void NumberedOperations::append(std::vector<Operation> given, const double* source) {
  for (Operation& operation : given) {
    const int64_t reals = reals_of(operation), next = std::ssize(values);
    if (has_angle(kind_of(operation))) {
      const double angle = (operation.inverted ? -1 : 1) * operation.scale * source[operation.slot];
      if (operation.merged) {
        values.back() += angle;
        continue;
      }
      values.push_back(angle);
      operation.slot = next;
      operation.scale = 1;
      operation.inverted = false;
    } else if (reals > 0) {
      const auto [entry, is_new] = entries_.try_emplace({operation.slot, reals}, next);
      const double* const first = source + operation.slot;
      if (is_new) values.insert(values.end(), first, first + reals);
      operation.slot = entry->second;
    }
    for (int64_t& slot : operation.strengths) {
      values.push_back(source[slot]);
      slot = std::ssize(values) - 1;
    }
    operations.push_back(std::move(operation));
  }
}

bool NumberedOperations::is_finite() const {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

Matrix pauli_matrix(uint32_t word, size_t wires) {
  size_t flips = 0, signs = 0;
  Complex phase = 1;
  for (size_t i = 0; i < wires; ++i, word >>= 2) {
    flips = 2 * flips + (word & 1);
    signs = 2 * signs + (word >> 1 & 1);
    if ((word & 3) == 3) phase *= Complex(0, 1);
  }
  Matrix matrix(size_t{1} << wires);
  for (size_t i = 0; i < matrix.size; ++i) {
    matrix(i ^ flips, i) = std::popcount(i & signs) % 2 ? -phase : phase;
  }
  return matrix;
}

std::optional<Matrix> matrix_of(const Operation& operation, const double* values) {
  const size_t wires = operation.wires.size();
  if (wires > kMostMatrixWires) return {};
  const GateInfo& info = gate_table()[operation.gate];
  const auto entry = [&](size_t i) {
    return Complex(values[operation.slot + 2 * i], values[operation.slot + 2 * i + 1]);
  };
  Matrix matrix(size_t{1} << wires);
  const size_t count = matrix.entries.size();
  if (info.kind == GateKind::kFixed) {
    matrix.entries = info.matrix;
  } else if (info.kind == GateKind::kRotation) {
    for (const Eigenspace& space : info.eigenspaces) {
      const Complex phase = std::polar(1.0, values[operation.slot] * space.eigenvalue);
      for (size_t i = 0; i < count; ++i) matrix.entries[i] += phase * space.projector[i];
    }
  } else if (info.kind == GateKind::kPauli) {
    uint32_t word = 0;
    for (size_t i = 0; i < wires; ++i) word |= bits_of_letter(operation.digits[i]) << 2 * i;
    matrix = pauli_matrix(word, wires);
    const double half = values[operation.slot] / 2;
    for (Complex& z : matrix.entries) z *= Complex(0, -std::sin(half));
    for (size_t i = 0; i < matrix.size; ++i) matrix(i, i) += std::cos(half);
  } else if (info.kind == GateKind::kMatrix) {
    for (size_t i = 0; i < count; ++i) matrix.entries[i] = entry(i);
  } else if (info.kind == GateKind::kDiagonal || info.kind == GateKind::kPrepare) {
    for (size_t i = 0; i < matrix.size; ++i) {
      matrix(i, info.kind == GateKind::kDiagonal ? i : 0) = entry(i);
    }
  } else {
    return {};
  }
  return operation.inverted ? matrix.adjoint() : matrix;
}

}  // namespace ketjit::runtime::sampling
