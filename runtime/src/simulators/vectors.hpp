// Loops over doubles that are written once, and run at the width of the chosen instruction set.
#pragma once

#include <cstring>
#include <string_view>

#include "simulators/dense/engine/engine.hpp"

// For the lambdas of such a loop, which must become part of the function that has its width.
#define KETJIT_INLINE __attribute__((always_inline))

namespace ketjit::runtime::vectors {

template <typename Real, int kWidth>
struct Lanes {
  typedef Real Vector __attribute__((vector_size(kWidth * sizeof(Real))));
};

// A width of 1 serves the ends of loops.
template <int kWidth>
using Vector = typename Lanes<double, kWidth>::Vector;

template <int kWidth, typename Real>
[[gnu::always_inline]] inline Vector<kWidth> load(const Real* from) {
  typename Lanes<Real, kWidth>::Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return __builtin_convertvector(vector, Vector<kWidth>);
}

template <typename V>
[[gnu::always_inline]] inline void store(double* to, const V& vector) {
  std::memcpy(to, &vector, sizeof vector);
}

template <typename V>
[[gnu::always_inline]] inline double total(const V& vector) {
  double sum = 0;
  for (size_t lane = 0; lane < sizeof vector / sizeof sum; ++lane) sum += vector[lane];
  return sum;
}

#ifdef __x86_64__
template <typename Loop>
[[gnu::target("avx512f,avx512dq,fma"), gnu::flatten]] auto with_avx512(const Loop& loop) {
  return loop.template operator()<8>();
}

template <typename Loop>
[[gnu::target("avx2,fma"), gnu::flatten]] auto with_avx2(const Loop& loop) {
  return loop.template operator()<4>();
}
#endif

// Returns loop.operator()<width>().
template <typename Loop>
auto at_full_width(const Loop& loop) {
#ifdef __x86_64__
  static const std::string_view set = instruction_set();
  static const int width = set == "avx512" ? 8 : set == "avx2" ? 4 : 2;
  if (width == 8) return with_avx512(loop);
  if (width == 4) return with_avx2(loop);
#endif
  return loop.template operator()<2>();
}

}  // namespace ketjit::runtime::vectors
