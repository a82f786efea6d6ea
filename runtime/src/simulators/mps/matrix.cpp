#include "simulators/mps/matrix.hpp"

#include <algorithm>
#include <climits>
#include <mutex>
#include <new>
#include <type_traits>

#include "support/error.hpp"
#include "support/interrupt.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime::mps {
namespace {

enum Routine {
  kGemm,
  kHerk,
  kTrsm,
  kGeqp3,
  kUngqr,
  kHeevd,
  kGesdd,
  kSterf,
  kGetThreads,
  kSetThreads,
  kEnd
};
const void* routines[kEnd];

// A gradient repeats parts of a run, and needs the same bits. Some libraries sum in an order that
// depends on the alignment.
constexpr std::align_val_t kAlignment{64};
constexpr int64_t kBlock = 32;  // For the workspaces of blocked routines.

template <typename Function>
Function* routine(Routine which) {
  return reinterpret_cast<Function*>(const_cast<void*>(routines[which]));
}

// Fortran takes everything by address, and sizes as ints.
template <typename T>
auto for_fortran(const T& argument) {
  if constexpr (std::is_same_v<T, int64_t>) {
    if (argument > INT_MAX) fail("A tensor of the matrix product state is too large for LAPACK.");
    return static_cast<int>(argument);
  } else if constexpr (std::is_same_v<T, Matrix>) {
    return argument.data.get();
  } else {
    return argument;
  }
}

template <typename T>
void* address(T& argument) {
  if constexpr (std::is_pointer_v<T>) {
    return const_cast<void*>(static_cast<const void*>(argument));
  } else {
    return &argument;
  }
}

template <typename... Arguments>
void call(Routine which, const Arguments&... arguments) {
  if (!routines[which]) malformed("the runtime has not been given LAPACK");
  [which](auto... own) {
    routine<void(decltype(address(own))...)>(which)(address(own)...);
  }(for_fortran(arguments)...);
}

template <typename... Arguments>
void call_lapack(Routine which, const Arguments&... arguments) {
  int info = 0;
  check_interrupt();
  call(which, arguments..., &info);
  if (info != 0) fail("LAPACK could not factor a tensor of the matrix product state.");
}

// The same room, as reals or as integers.
template <typename T>
Matrix room_for(int64_t count) {
  return Matrix::uninitialised(count * sizeof(T) / sizeof(Complex) + 1, 1);
}

std::mutex blas_mutex;
int serial_users = 0, threads_before = 0;

}  // namespace

void set_lapack(const void* const* given) { std::copy_n(given, int{kEnd}, routines); }

SerialBlas::SerialBlas() {
  const std::lock_guard lock(blas_mutex);
  if (serial_users++ > 0 || !routines[kGetThreads]) return;
  threads_before = routine<int()>(kGetThreads)();
  routine<void(int)>(kSetThreads)(1);
}

SerialBlas::~SerialBlas() {
  const std::lock_guard lock(blas_mutex);
  if (--serial_users == 0 && routines[kGetThreads]) routine<void(int)>(kSetThreads)(threads_before);
}

Matrix Matrix::uninitialised(int64_t rows, int64_t columns) {
  // OpenBLAS's kernels may read a column past the end.
  const double bytes =
      sizeof(Complex) * static_cast<double>(rows) * double(columns + (columns > 1));
  require_memory(bytes, "Without a lower max_bond_dim, one tensor of the matrix product state");
  auto* const data = static_cast<Complex*>(::operator new(static_cast<size_t>(bytes), kAlignment));
  return {rows, columns, {data, [](Complex* own) { ::operator delete(own, kAlignment); }}};
}

Matrix Matrix::zeros(int64_t rows, int64_t columns) {
  const Matrix result = uninitialised(rows, columns);
  std::ranges::fill(result.entries(), Complex());
  return result;
}

Matrix Matrix::identity(int64_t size) {
  const Matrix result = zeros(size, size);
  for (int64_t i = 0; i < size; ++i) result(i, i) = 1;
  return result;
}

Matrix Matrix::some_columns(int64_t first, int64_t count) const {
  return {rows, count, {data, data.get() + first * rows}};
}

Matrix Matrix::copy() const {
  const Matrix result = uninitialised(rows, columns);
  std::ranges::copy(entries(), result.data.get());
  return result;
}

Matrix Matrix::transposed() const {
  if (!data) return {};
  const Matrix result = uninitialised(columns, rows);
  constexpr int64_t kAtOnce = 8;  // So that whole cache lines are written.
  for (int64_t first = 0; first < columns; first += kAtOnce) {
    const int64_t end = std::min(first + kAtOnce, columns);
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = first; j < end; ++j) result(j, i) = (*this)(i, j);
    }
  }
  return result;
}

Matrix Matrix::conjugated() const {
  const Matrix result = copy();
  for (Complex& entry : result.entries()) entry = std::conj(entry);
  return result;
}

double Matrix::weight() const { return overlap(*this, *this); }

void Matrix::add(const Matrix& other, double factor) const {
  for (int64_t i = 0, count = size(); i < count; ++i) data[i] += factor * other.data[i];
}

void Matrix::scale(double factor) const {
  for (Complex& entry : entries()) entry *= factor;
}

double overlap(const Matrix& a, const Matrix& b) {
  double real = 0, imaginary = 0;
  for (int64_t i = 0, count = a.size(); i < count; ++i) {
    real += a.data[i].real() * b.data[i].real();
    imaginary += a.data[i].imag() * b.data[i].imag();
  }
  return real + imaginary;
}

void add_product(Matrix& sum, const Matrix& a, const Matrix& b, Dagger dagger, double factor) {
  const bool first = dagger == Dagger::kFirst, second = dagger == Dagger::kSecond;
  const int64_t rows = first ? a.columns : a.rows, columns = second ? b.rows : b.columns;
  const Complex old = sum ? 1 : 0;
  if (!sum) sum = Matrix::uninitialised(rows, columns);
  call(kGemm, first ? 'C' : 'N', second ? 'C' : 'N', rows, columns, first ? a.rows : a.columns,
       Complex(factor), a, a.rows, b, b.rows, old, sum, rows);
}

Matrix product(const Matrix& a, const Matrix& b, Dagger dagger) {
  Matrix result;
  add_product(result, a, b, dagger);
  return result;
}

PivotedQr qr_by_lapack(const Matrix& matrix, double floor, int64_t most_rank) {
  const int64_t m = matrix.rows, n = matrix.columns, room = (n + 1) * kBlock;
  const Matrix packed = matrix.copy(), factors = room_for<Complex>(std::min(m, n));
  PivotedQr qr;
  qr.pivots.resize(n);
  call_lapack(kGeqp3, m, n, packed, m, qr.pivots.data(), factors, room_for<Complex>(room), room,
              room_for<double>(2 * n));
  for (int& pivot : qr.pivots) --pivot;
  int64_t rank = 1;
  while (rank < most_rank && std::abs(packed(rank, rank)) > floor) ++rank;
  qr.triangle = Matrix::zeros(rank, n);
  for (int64_t j = 0; j < n; ++j) {
    std::copy_n(&packed(0, j), std::min(j + 1, rank), &qr.triangle(0, j));
    for (int64_t i = rank; i <= j && i < m; ++i) {
      qr.dropped_weight += times(packed(i, j), std::conj(packed(i, j))).real();
    }
  }
  qr.isometry = packed.some_columns(0, rank).copy();
  call_lapack(kUngqr, m, rank, rank, qr.isometry, m, factors, room_for<Complex>(rank * kBlock),
              rank * kBlock);
  return qr;
}

Matrix PivotedQr::rest() const {
  const Matrix result = Matrix::uninitialised(triangle.rows, triangle.columns);
  for (int64_t j = 0; j < result.columns; ++j) {
    std::copy_n(&triangle(0, j), result.rows, &result(0, pivots[j]));
  }
  return result;
}

Matrix PivotedQr::divide(const Matrix& matrix) const {
  const int64_t rows = matrix.rows, rank = triangle.rows;
  const Matrix result = Matrix::uninitialised(rows, rank);
  for (int64_t j = 0; j < rank; ++j) std::copy_n(&matrix(0, pivots[j]), rows, &result(0, j));
  call(kTrsm, 'R', 'U', 'N', 'N', rows, rank, Complex(1), triangle, rank, result, rows);
  return result;
}

Matrix PivotedQr::divide_by_adjoint(const Matrix& matrix) const {
  const int64_t rows = matrix.rows, rank = triangle.rows;
  const Matrix solved = matrix.copy(), result = Matrix::zeros(rows, triangle.columns);
  call(kTrsm, 'R', 'U', 'C', 'N', rows, rank, Complex(1), triangle, rank, solved, rows);
  for (int64_t j = 0; j < rank; ++j) std::copy_n(&solved(0, j), rows, &result(0, pivots[j]));
  return result;
}

Matrix gram_matrix(const Matrix& matrix, double factor) {
  const int64_t m = matrix.rows;
  const Matrix gram = Matrix::zeros(m, m);
  call(kHerk, 'L', 'N', m, matrix.columns, factor, matrix, m, 0.0, gram, m);
  return gram;
}

std::vector<double> eigenvalues_of_tridiagonal(std::vector<double> diagonal,
                                               std::vector<double> beside) {
  call_lapack(kSterf, static_cast<int64_t>(diagonal.size()), diagonal.data(), beside.data());
  std::ranges::reverse(diagonal);
  return diagonal;
}

Spectrum spectrum_by_gram_matrix(const Matrix& matrix) {
  const int64_t m = matrix.rows;
  // LAPACK sorts upwards, so it gets the negative.
  Spectrum found{gram_matrix(matrix, -1), std::vector<double>(m)};
  const int64_t room = m * (m + 2 + 3 * kBlock), reals = 1 + m * (5 + 2 * m), integers = 3 + 5 * m;
  call_lapack(kHeevd, 'V', 'L', m, found.vectors, m, found.weights.data(), room_for<Complex>(room),
              room, room_for<double>(reals), reals, room_for<int>(integers), integers);
  for (double& weight : found.weights) weight = std::max(-weight, 0.0);
  return found;
}

Spectrum spectrum_by_svd(const Matrix& matrix) {
  const int64_t m = matrix.rows, n = matrix.columns, low = std::min(m, n), high = std::max(m, n);
  Spectrum found{Matrix::uninitialised(m, m), std::vector<double>(m)};
  const int64_t room = low * (low + 2) + 2 * kBlock * (m + n);
  call_lapack(kGesdd, m > n ? 'A' : 'S', m, n, matrix.copy(), m, found.weights.data(),
              found.vectors, m, Matrix::uninitialised(low, n), low, room_for<Complex>(room), room,
              room_for<double>(low * (5 * low + 2 * high + 7)), room_for<int>(8 * low));
  for (double& weight : found.weights) weight *= weight;
  return found;
}

}  // namespace ketjit::runtime::mps
