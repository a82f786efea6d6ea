// The vector types that all kernels are written over.
//
// The headers in this folder are compiled once for each instruction set, through
// instruction_set.cpp. Everything in them has internal linkage, and they call only those library
// functions that are certain to be inlined. Otherwise the linker could pick the AVX-512 copy of a
// function for a machine that lacks it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "simulators/dense/engine/backend.hpp"

#define KETJIT_INLINE [[gnu::always_inline]] inline
#define KETJIT_KERNEL [[gnu::flatten, gnu::noinline]]

namespace ketjit {
namespace {

constexpr int kVectorBytes = KETJIT_VECTOR_BYTES;

template <typename T, int kCount>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kCount * sizeof(T))));
};

template <typename Real>
constexpr int kWidth = kVectorBytes / sizeof(Real);

template <typename Real>
using Vector = typename VectorOf<Real, kWidth<Real>>::Type;

// A complex number over any ring.
template <typename T>
struct Gaussian {
  T re, im;

  Gaussian() = default;
  KETJIT_INLINE Gaussian(const T& re, const T& im) : re(re), im(im) {}
  // GCC makes a trivial copy in 16-byte pieces through the stack, which stalls the next load.
  KETJIT_INLINE Gaussian(const Gaussian& other) : re(other.re), im(other.im) {}
  KETJIT_INLINE void operator=(const Gaussian& other) {
    re = other.re;
    im = other.im;
  }
};

template <typename Real>
using Pack = Gaussian<Vector<Real>>;

template <typename T>
KETJIT_INLINE Gaussian<T> operator+(const Gaussian<T>& a, const Gaussian<T>& b) {
  return {a.re + b.re, a.im + b.im};
}

template <typename T>
KETJIT_INLINE Gaussian<T> operator*(const T& a, const Gaussian<T>& b) {
  return {a * b.re, a * b.im};
}

template <typename T>
KETJIT_INLINE Gaussian<T> conjugate(const Gaussian<T>& a) {
  return {a.re, -a.im};
}

// Which parts of a coefficient can be other than zero.
enum class Parts { kBoth, kReal, kImaginary };

template <Parts kParts = Parts::kBoth, typename T>
KETJIT_INLINE Gaussian<T> product(const Gaussian<T>& a, const Gaussian<T>& b) {
  if constexpr (kParts == Parts::kReal) return a.re * b;
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// sum + a b
template <Parts kParts = Parts::kBoth, typename T>
KETJIT_INLINE Gaussian<T> add_product(Gaussian<T> sum, const Gaussian<T>& a, const Gaussian<T>& b) {
  if constexpr (kParts != Parts::kImaginary) sum = {sum.re + a.re * b.re, sum.im + a.re * b.im};
  if constexpr (kParts != Parts::kReal) sum = {sum.re - a.im * b.im, sum.im + a.im * b.re};
  return sum;
}

// sum + a conj(b), in the given parts of the sum.
template <Parts kParts = Parts::kBoth, typename T>
KETJIT_INLINE Gaussian<T> add_outer(Gaussian<T> sum, const Gaussian<T>& a, const Gaussian<T>& b) {
  if constexpr (kParts != Parts::kImaginary) sum.re = sum.re + a.re * b.re + a.im * b.im;
  if constexpr (kParts != Parts::kReal) sum.im = sum.im + a.im * b.re - a.re * b.im;
  return sum;
}

// sum - conj(a) b
template <typename T>
KETJIT_INLINE Gaussian<T> subtract_inner(const Gaussian<T>& sum, const Gaussian<T>& a,
                                         const Gaussian<T>& b) {
  return {sum.re - a.re * b.re - a.im * b.im, sum.im - a.re * b.im + a.im * b.re};
}

template <typename T>
KETJIT_INLINE T& at(std::byte* data, size_t offset = 0) {
  return *reinterpret_cast<T*>(data + offset);
}

template <typename T>
KETJIT_INLINE const T& at(const std::byte* data, size_t offset = 0) {
  return *reinterpret_cast<const T*>(data + offset);
}

// -1 in the lanes whose number has odd parity under the mask, and 1 in the others.
template <typename Real>
KETJIT_INLINE Vector<Real> lane_signs(unsigned mask) {
  struct Table {
    alignas(kVectorBytes) Real signs[kWidth<Real>][kWidth<Real>];
  };
  static constexpr Table kTable = [] {
    Table table{};
    for (int m = 0; m < kWidth<Real>; ++m) {
      for (int l = 0; l < kWidth<Real>; ++l) table.signs[m][l] = parity(m & l) ? -1 : 1;
    }
    return table;
  }();
  Vector<Real> signs;
  __builtin_memcpy(&signs, kTable.signs[mask], sizeof signs);
  return signs;
}

// Gives lane l the value of lane l ^ mask.
template <typename Real>
class LaneFlip {
 public:
  LaneFlip() = default;

#if KETJIT_VECTOR_BYTES > 32 && !defined(__clang__)
  KETJIT_INLINE explicit LaneFlip(unsigned mask)
      : indices_(count(std::make_index_sequence<kWidth<float>>()) ^
                 int32_t(mask * sizeof(Real) / sizeof(float))) {}

  KETJIT_INLINE Pack<Real> operator()(const Pack<Real>& pack) const {
    return {Vector<Real>(__builtin_shuffle(Vector<float>(pack.re), indices_)),
            Vector<Real>(__builtin_shuffle(Vector<float>(pack.im), indices_))};
  }

 private:
  using Indices = typename VectorOf<int32_t, kWidth<float>>::Type;

  template <size_t... kLanes>
  KETJIT_INLINE static Indices count(std::index_sequence<kLanes...>) {
    return Indices{kLanes...};
  }

  Indices indices_;
#else
  // Fixed shuffles behind branches that always go the same way. Up to 256 bits that is faster.
  KETJIT_INLINE explicit LaneFlip(unsigned mask) : mask_(mask) {}

  template <int kBit = 1>
  KETJIT_INLINE Pack<Real> operator()(Pack<Real> pack) const {
    if constexpr (kBit < kWidth<Real>) {
      constexpr auto kLanes = std::make_index_sequence<kWidth<Real>>();
      if (mask_ & kBit) pack = {flip<kBit>(pack.re, kLanes), flip<kBit>(pack.im, kLanes)};
      return operator()<2 * kBit>(pack);
    } else {
      return pack;
    }
  }

 private:
  template <int kBit, size_t... kLanes>
  KETJIT_INLINE static Vector<Real> flip(Vector<Real> v, std::index_sequence<kLanes...>) {
    return Vector<Real>{v[kLanes ^ kBit]...};
  }

  unsigned mask_;
#endif
};

// Runs the body at each cursor of a sweep.
template <typename Body>
KETJIT_INLINE void for_each_cursor(const Sweep& sweep, Body body) {
  const uint32_t* deltas = sweep.deltas;
  size_t cursor = sweep.start, left = sweep.count;
  // The count is a power of two, so what is left has as many trailing zeros as what is done.
  while (true) {
    body(cursor);
    if (!--left) return;
    cursor ^= deltas[__builtin_ctzll(left)];
  }
}

}  // namespace
}  // namespace ketjit
