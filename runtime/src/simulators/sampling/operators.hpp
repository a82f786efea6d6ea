// Operations with their numbers at hand, and their matrices.
#pragma once

#include <complex>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "program/stretch.hpp"

namespace ketjit::runtime::sampling {

using Complex = std::complex<double>;

inline constexpr size_t kMostMatrixWires = 6;

// Square, by rows. The first wire is the highest bit.
struct Matrix {
  explicit Matrix(size_t size = 0) : size(size), entries(size * size) {}
  static Matrix identity(size_t size);

  Complex& operator()(size_t row, size_t column) { return entries[row * size + column]; }
  Complex operator()(size_t row, size_t column) const { return entries[row * size + column]; }
  Matrix operator*(const Matrix& other) const;
  Matrix adjoint() const;
  bool is_near(const Matrix& other, double tolerance) const;

  size_t size;
  std::vector<Complex> entries;
};

// Each angle is one slot here, with neither a scale nor an inversion.
struct NumberedOperations {
  // Copies the numbers that the operations read from `source`.
  void append(std::vector<Operation> given, const double* source);
  bool is_finite() const;

  std::vector<Operation> operations;
  std::vector<double> values;

 private:
  std::map<std::pair<int64_t, int64_t>, int64_t> entries_;  // By their slot in the source and size.
};

// A Pauli word has two bits for each wire, the first wire's lowest: 1 is X, 2 is Z, and 3 is Y.
inline int bits_of_letter(int letter) { return letter ^ letter >> 1; }
Matrix pauli_matrix(uint32_t word, size_t wires);

// Without its controls. That of a StatePrep has only its first column. Nothing if it is too wide.
std::optional<Matrix> matrix_of(const Operation& numbered, const double* values);

// What was made of earlier operations that differ only in their wires.
template <typename Made>
class Memo {
 public:
  const Made& get(const Operation& operation, const double* values, auto make) {
    const int64_t reals = reals_of(operation);
    key_.assign({double(operation.gate), double(operation.inverted), double(operation.wires.size()),
                 reals == 1  ? values[operation.slot]
                 : reals > 1 ? double(operation.slot)
                             : 0});
    key_.insert(key_.end(), operation.digits.begin(), operation.digits.end());
    key_.insert(key_.end(), operation.control_values.begin(), operation.control_values.end());
    for (const int64_t slot : operation.strengths) key_.push_back(values[slot]);
    const auto found = made_.find(key_);
    return (found != made_.end() ? found : made_.emplace(key_, make()).first)->second;
  }

 private:
  std::vector<double> key_;
  std::map<std::vector<double>, Made> made_;
};

}  // namespace ketjit::runtime::sampling
