// Complex matrices, and the BLAS and LAPACK that Python lends us from SciPy.
#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace ketjit::runtime::mps {

using Complex = std::complex<double>;

// Without the standard's care for infinities, which costs a call.
inline Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// Column by column, so the first index of a tensor is the fastest. Copies share their entries.
struct Matrix {
  static Matrix uninitialised(int64_t rows, int64_t columns);
  static Matrix zeros(int64_t rows, int64_t columns);
  static Matrix identity(int64_t size);

  explicit operator bool() const { return data != nullptr; }
  int64_t size() const { return rows * columns; }
  std::span<Complex> entries() const { return {data.get(), static_cast<size_t>(size())}; }
  Complex& operator()(int64_t row, int64_t column = 0) const { return data[row + rows * column]; }

  // These two share its entries.
  Matrix with_rows(int64_t count) const { return {count, data ? size() / count : 0, data}; }
  Matrix some_columns(int64_t first, int64_t count) const;

  Matrix copy() const;
  Matrix transposed() const;
  Matrix conjugated() const;
  double weight() const;  // The square of the norm.
  void add(const Matrix& other, double factor = 1) const;
  void scale(double factor) const;

  int64_t rows = 0, columns = 0;
  std::shared_ptr<Complex[]> data{};
};

// The real part of the scalar product.
double overlap(const Matrix& a, const Matrix& b);

// Which factor of a product is conjugated and transposed.
enum class Dagger { kNone, kFirst, kSecond };

// Adds the product, times the factor, to `sum`. One without entries is made.
void add_product(Matrix& sum, const Matrix& a, const Matrix& b, Dagger dagger = Dagger::kNone,
                 double factor = 1);
Matrix product(const Matrix& a, const Matrix& b, Dagger dagger = Dagger::kNone);

// The columns of a matrix, in the order of the pivots, as an isometry times a triangle.
struct PivotedQr {
  Matrix rest() const;  // The triangle, in the matrix's order.
  // Multiplies on the right by a right inverse of `rest`, or by the adjoint of that.
  Matrix divide(const Matrix& matrix) const;
  Matrix divide_by_adjoint(const Matrix& matrix) const;

  Matrix isometry, triangle;
  std::vector<int> pivots;
  double dropped_weight = 0;
};

// See qr.hpp. The rank may not exceed either side.
PivotedQr qr_by_lapack(const Matrix& matrix, double floor, int64_t most_rank);

// All the left singular vectors, and the square of each one's value, from the largest down.
struct Spectrum {
  Matrix vectors;
  std::vector<double> weights;
};

// The lower triangle of matrix * matrix', times the factor.
Matrix gram_matrix(const Matrix& matrix, double factor);
// From the largest down.
std::vector<double> eigenvalues_of_tridiagonal(std::vector<double> diagonal,
                                               std::vector<double> beside);

// The first is quicker, but its weights are good only to the rounding of the largest.
Spectrum spectrum_by_gram_matrix(const Matrix& matrix);
Spectrum spectrum_by_svd(const Matrix& matrix);

// While one exists, OpenBLAS keeps to the calling thread. Its own threads slow small matrices down,
// and would make the results depend on their number.
struct SerialBlas {
  SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  ~SerialBlas();
};

// The routines that ketjit_runtime/_lapack.py names, in its order.
void set_lapack(const void* const* routines);

}  // namespace ketjit::runtime::mps
