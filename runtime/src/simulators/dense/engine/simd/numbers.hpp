// The rings in which coefficients are computed: doubles, doubles with tangents, and lanes of them.
#pragma once

#include <numbers>

#include "simulators/dense/engine/simd/vector.hpp"

namespace ketjit {
namespace {

// A number and its derivatives along the directions whose bits are set in the index.
template <int kParts>
struct Jet {
  double parts[kParts];

  KETJIT_INLINE double& operator[](int i) { return parts[i]; }
  KETJIT_INLINE double operator[](int i) const { return parts[i]; }
};

template <int kParts>
KETJIT_INLINE Jet<kParts> operator+(Jet<kParts> a, const Jet<kParts>& b) {
  for (int c = 0; c < kParts; ++c) a[c] += b[c];
  return a;
}

template <int kParts>
KETJIT_INLINE Jet<kParts> operator+(Jet<kParts> a, double b) {
  a[0] += b;
  return a;
}

template <int kParts>
KETJIT_INLINE Jet<kParts> operator*(Jet<kParts> a, double b) {
  for (int c = 0; c < kParts; ++c) a[c] *= b;
  return a;
}

template <int kParts>
KETJIT_INLINE Jet<kParts> operator-(const Jet<kParts>& a) {
  return a * -1.0;
}

template <int kParts>
KETJIT_INLINE Jet<kParts> operator-(Jet<kParts> a, const Jet<kParts>& b) {
  for (int c = 0; c < kParts; ++c) a[c] -= b[c];
  return a;
}

template <int kParts>
KETJIT_INLINE Jet<kParts> operator*(const Jet<kParts>& a, const Jet<kParts>& b) {
  Jet<kParts> result = a * b[0];
  for (int c = 1; c < kParts; ++c) result[c] += a[0] * b[c];
  if constexpr (kParts == 4) result[3] += a[1] * b[2] + a[2] * b[1];
  return result;
}

template <typename N>
constexpr int kPartsOf = sizeof(N) / sizeof(double);

template <typename N>
constexpr bool kIsJet = std::is_same_v<N, Jet<kPartsOf<N>>>;

// The coefficients of the cosine's even powers and the sine's odd ones.
constexpr auto kTaylor = [] {
  struct {
    double terms[18] = {1, 1};
  } series;
  for (int n = 2; n < 18; ++n) series.terms[n] = -series.terms[n - 2] / (n * (n - 1));
  return series;
}();

// The sines and cosines of an array that is padded to whole vectors.
inline void sines_and_cosines(const double* angles, size_t count, double* sines, double* cosines) {
  using V = Vector<double>;
  using Bits = VectorOf<int64_t, kWidth<double>>::Type;
  // Up to here, multiples of the first two parts of pi / 2 are exact.
  constexpr double kLargest = 1e6;
  constexpr double kHalfPi[] = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69};
  constexpr double kRounder = 0x1.8p52;
  Bits large{};
  for (size_t i = 0; i < count; i += kWidth<double>) {
    V x;
    __builtin_memcpy(&x, angles + i, sizeof x);
    const V shifted = x * (2 * std::numbers::inv_pi) + kRounder, turns = shifted - kRounder;
    const V r = x - turns * kHalfPi[0] - turns * kHalfPi[1] - turns * kHalfPi[2], square = r * r;
    // Taylor series, whose first omitted terms are below 1e-17 for |r| <= pi / 4.
    V sine = V{} + kTaylor.terms[17], cosine = V{} + kTaylor.terms[16];
#pragma GCC unroll 8
    for (int n = 14; n >= 0; n -= 2) {
      sine = sine * square + kTaylor.terms[n + 1];
      cosine = cosine * square + kTaylor.terms[n];
    }
    sine *= r;
    const Bits quadrant = Bits(shifted), odd = -(quadrant & 1);
    const Bits swap = (Bits(sine) ^ Bits(cosine)) & odd;
    sine = V(Bits(sine) ^ swap ^ (quadrant & 2) << 62);
    cosine = V(Bits(cosine) ^ swap ^ ((quadrant + 1) & 2) << 62);
    __builtin_memcpy(sines + i, &sine, sizeof sine);
    __builtin_memcpy(cosines + i, &cosine, sizeof cosine);
    large |= x * x > kLargest * kLargest;
  }
  int64_t any = 0;
  for (int l = 0; l < kWidth<double>; ++l) any |= large[l];
  for (size_t i = 0; any && i < count; ++i) {
    if (__builtin_fabs(angles[i]) <= kLargest) continue;
    sines[i] = __builtin_sin(angles[i]);
    cosines[i] = __builtin_cos(angles[i]);
  }
}

// f(x), from f and its first two derivatives at the value of x.
template <int kParts>
KETJIT_INLINE Jet<kParts> compose(const Jet<kParts>& x, double f, double slope, double curvature) {
  Jet<kParts> result = x * slope;
  result[0] = f;
  if constexpr (kParts == 4) result[3] += curvature * x[1] * x[2];
  return result;
}

}  // namespace
}  // namespace ketjit
