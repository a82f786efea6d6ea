// Reflectors on small matrices, in vector registers. At these sizes LAPACK spends most of its time
// between its kernels.
#pragma once

#include <cmath>
#include <string_view>

#include "simulators/dense/engine/engine.hpp"
#include "simulators/mps/matrix.hpp"

// A kernel is compiled once for each instruction set, so nothing may be left to a call.
#define KETJIT_INLINE [[gnu::always_inline]] inline

namespace ketjit::runtime::mps {

template <int kLanes>
struct Packed {
  typedef double Type __attribute__((vector_size(8 * kLanes), may_alias));
};

// A matrix in panels of as many columns as there are lanes, padded with zeros. A row of a panel is
// a pack of real parts and one of imaginary parts, so no sum ever runs across lanes.
template <int kLanes>
class Panels {
 public:
  using Pack = typename Packed<kLanes>::Type;

  KETJIT_INLINE Panels(int rows, int columns)
      : rows_(rows),
        count_((columns + kLanes - 1) / kLanes),
        room_(Matrix::zeros(rows * kLanes, count_)) {}

  KETJIT_INLINE int count() const { return count_; }
  KETJIT_INLINE Pack* operator[](int panel) const {
    return reinterpret_cast<Pack*>(&room_(0, panel));
  }
  KETJIT_INLINE Complex at(int row, int column) const {
    return {entry(row, column)[0], entry(row, column)[kLanes]};
  }
  KETJIT_INLINE void set(int row, int column, Complex value) const {
    entry(row, column)[0] = value.real();
    entry(row, column)[kLanes] = value.imag();
  }

  KETJIT_INLINE Matrix first_columns(int columns) const {
    const Matrix result = Matrix::uninitialised(rows_, columns);
    for (int j = 0; j < columns; ++j) {
      for (int i = 0; i < rows_; ++i) result(i, j) = at(i, j);
    }
    return result;
  }

  // v' times a panel, where v is zero before `first`.
  KETJIT_INLINE void overlap(const Complex* v, int first, int panel, Pack& real, Pack& imag) const {
    const Pack* const x = (*this)[panel];
    Pack rr{}, ri{}, ir{}, ii{};
    for (int i = first; i < rows_; ++i) {
      rr += v[i].real() * x[2 * i];
      ri += v[i].real() * x[2 * i + 1];
      ir += v[i].imag() * x[2 * i];
      ii += v[i].imag() * x[2 * i + 1];
    }
    real = rr + ii;
    imag = ri - ir;
  }

  // Multiplies a panel by 1 - factor v v'. Any `weights` get those of its columns below `first`.
  KETJIT_INLINE void reflect(const Complex* v, Complex factor, int first, int panel,
                             Pack* weights = nullptr) const {
    Pack* const x = (*this)[panel];
    Pack along_real, along_imag, of_real{}, of_imag{};
    overlap(v, first, panel, along_real, along_imag);
    const Pack real = factor.real() * along_real - factor.imag() * along_imag;
    const Pack imag = factor.real() * along_imag + factor.imag() * along_real;
    x[2 * first] -= real;  // There v is 1.
    x[2 * first + 1] -= imag;
    for (int i = first + 1, rows = rows_; i < rows; ++i) {
      const Complex own = v[i];
      const Pack new_real = x[2 * i] - own.real() * real + own.imag() * imag;
      const Pack new_imag = x[2 * i + 1] - own.real() * imag - own.imag() * real;
      x[2 * i] = new_real;
      x[2 * i + 1] = new_imag;
      of_real += new_real * new_real;
      of_imag += new_imag * new_imag;
    }
    if (weights) *weights = of_real + of_imag;
  }

 private:
  KETJIT_INLINE double* entry(int row, unsigned column) const {
    return reinterpret_cast<double*>(&room_(row * kLanes, column / kLanes)) + column % kLanes;
  }

  int rows_, count_;
  Matrix room_;
};

// The adjoint of 1 - factor v v' takes a vector to `image` times its first axis.
struct Reflector {
  // The vector becomes v. It is part of a matrix whose norm is about 1.
  KETJIT_INLINE Reflector(Complex* v, int size) {
    double weight = 0;
    for (int i = 0; i < size; ++i) weight += times(v[i], std::conj(v[i])).real();
    if (weight > 1e-200) {
      image = -std::copysign(std::sqrt(weight), v[0].real());
      factor = (image - v[0]) / image;
      const Complex head = v[0] - image;
      const Complex scale = std::conj(head) / times(head, std::conj(head)).real();
      for (int i = 1; i < size; ++i) v[i] = times(scale, v[i]);
    }
    v[0] = 1;
  }

  Complex factor;
  double image = 0;
};

#ifdef __x86_64__
template <template <int> class Kernel, typename... Arguments>
[[gnu::target("avx2,fma")]] auto on_avx2(const Arguments&... arguments) {
  return Kernel<4>::run(arguments...);
}

template <template <int> class Kernel, typename... Arguments>
[[gnu::target("avx512f,fma")]] auto on_avx512(const Arguments&... arguments) {
  return Kernel<8>::run(arguments...);
}
#endif

template <template <int> class Kernel, typename... Arguments>
auto on_widest_lanes(const Arguments&... arguments) {
#ifdef __x86_64__
  const std::string_view name = instruction_set();
  if (name == "avx512") return on_avx512<Kernel>(arguments...);
  if (name == "avx2") return on_avx2<Kernel>(arguments...);
#endif
  return Kernel<2>::run(arguments...);
}

}  // namespace ketjit::runtime::mps
