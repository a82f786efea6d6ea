// Kernels for a 2x2 matrix on pairs of amplitudes.
#pragma once

#include "simulators/dense/engine/simd/vector.hpp"

namespace ketjit {
namespace {

template <typename Real, Pairing kPairing, Form kForm>
class PairKernel {
 public:
  static constexpr Kernel kernel() { return {apply, add, overlap, undo}; }

 private:
  using P = Pack<Real>;
  static constexpr int kRows = kPairing == kInPack ? 1 : 2;
  static constexpr Parts kOn = kForm == kReal || kForm == kCross ? Parts::kReal : Parts::kBoth;
  static constexpr Parts kOff = kForm == kCross ? Parts::kImaginary : kOn;

  struct Pair {
    P x, y;
  };

  // Rows (a, b) and (c, d). In a pack only the first counts, and a quaternion needs only the first.
  struct Matrix {
    P a, b, c, d;
  };

  class Access {
   public:
    KETJIT_INLINE explicit Access(const Step& step)
        : partner_(step.pack_flips[0]),
          signed_(step.has_sign),
          flip_(step.lane_flips[0]),
          signs_{lane_signs<Real>(step.lane_sign), -lane_signs<Real>(step.lane_sign)} {}

    KETJIT_INLINE Pair load(const std::byte* state, size_t cursor) const {
      if constexpr (kPairing == kStraight) {
        return {at<P>(state, cursor), at<P>(state, cursor ^ partner_)};
      }
      const size_t offset = cursor & kOffsetMask;
      const P x = at<P>(state, offset);
      const P y = kPairing == kInPack ? x : at<P>(state, offset ^ partner_);
      return {x, signed_by(cursor, flip_(y))};
    }

    KETJIT_INLINE void store(std::byte* state, size_t cursor, const Pair& pair) const {
      const size_t offset = kPairing == kStraight ? cursor : cursor & kOffsetMask;
      at<P>(state, offset) = pair.x;
      if constexpr (kPairing == kStraight) at<P>(state, offset ^ partner_) = pair.y;
      if constexpr (kPairing == kTwisted) {
        at<P>(state, offset ^ partner_) = flip_(signed_by(cursor, pair.y));
      }
    }

   private:
    KETJIT_INLINE P signed_by(size_t cursor, const P& pack) const {
      return signed_ ? signs_[cursor >> kTagShift] * pack : pack;
    }

    size_t partner_;
    bool signed_;
    LaneFlip<Real> flip_;
    Vector<Real> signs_[2];
  };

  KETJIT_INLINE static Matrix load(const std::byte* matrix, Real scale = 1) {
    const P* entries = &at<P>(matrix);
    const Vector<Real> s = Vector<Real>{} + scale;
    return {s * entries[0], s * entries[1], s * entries[2 * kRows - 2], s * entries[2 * kRows - 1]};
  }

  KETJIT_INLINE static Pair multiply(const Matrix& m, const Pair& v) {
    const P x = add_product<kOff>(product<kOn>(m.a, v.x), m.b, v.y);
    if constexpr (kForm == kQuaternion) {
      const P ay{m.a.re * v.y.re + m.a.im * v.y.im, m.a.re * v.y.im - m.a.im * v.y.re};
      return {x, subtract_inner(ay, m.b, v.x)};
    }
    return {x, add_product<kOff>(product<kOn>(m.d, v.y), m.c, v.x)};
  }

  // Only the gradient within the family is needed, so a quaternion's is folded into its first row.
  template <Parts kDiagonal = kOn>
  KETJIT_INLINE static void accumulate(Matrix& sums, const Pair& l, const Pair& v) {
    if constexpr (kForm == kQuaternion) {
      sums.a = add_outer<kDiagonal>(add_outer<kDiagonal>(sums.a, l.x, v.x), v.y, l.y);
      sums.b = subtract_inner(add_outer(sums.b, l.x, v.y), l.y, v.x);
      return;
    }
    sums.a = add_outer<kOn>(sums.a, l.x, v.x);
    sums.b = add_outer<kOff>(sums.b, l.x, v.y);
    if constexpr (kRows == 2) {
      sums.c = add_outer<kOff>(sums.c, l.y, v.x);
      sums.d = add_outer<kOn>(sums.d, l.y, v.y);
    }
  }

  KETJIT_INLINE static void deliver(const Matrix& sums, std::byte* to) {
    P* entries = &at<P>(to);
    entries[0] = entries[0] + sums.a;
    entries[1] = entries[1] + sums.b;
    if constexpr (kRows == 2 && kForm != kQuaternion) {
      entries[2] = entries[2] + sums.c;
      entries[3] = entries[3] + sums.d;
    }
  }

  KETJIT_KERNEL static void apply(const Sweep& sweep, const std::byte* matrix, std::byte* state) {
    const Access access(*sweep.step);
    const Matrix m = load(matrix);
    for_each_cursor(sweep, [&](size_t cursor) {
      access.store(state, cursor, multiply(m, access.load(state, cursor)));
    });
  }

  KETJIT_KERNEL static void add(const Sweep& sweep, const std::byte* matrix, int sign,
                                const std::byte* from, std::byte* to) {
    const Access access(*sweep.step);
    const Matrix m = load(matrix, sign);
    for_each_cursor(sweep, [&](size_t cursor) {
      const Pair change = multiply(m, access.load(from, cursor)), old = access.load(to, cursor);
      access.store(to, cursor, {old.x + change.x, old.y + change.y});
    });
  }

  KETJIT_KERNEL static void overlap(const Sweep& sweep, const std::byte* costate,
                                    const std::byte* state, std::byte* to) {
    const Access access(*sweep.step);
    Matrix sums{};
    for_each_cursor(sweep, [&](size_t cursor) {
      accumulate(sums, access.load(costate, cursor), access.load(state, cursor));
    });
    deliver(sums, to);
  }

  KETJIT_KERNEL static void undo(const Sweep& sweep, const std::byte* adjoint, std::byte* costate,
                                 std::byte* state, std::byte* to) {
    const Access access(*sweep.step);
    const Matrix m = load(adjoint);
    Matrix sums{};
    for_each_cursor(sweep, [&](size_t cursor) {
      if constexpr (kForm == kQuaternion) {
        // The overlap after the gate, whose real part would only change the determinant.
        const Pair l = access.load(costate, cursor), v = access.load(state, cursor);
        accumulate<Parts::kImaginary>(sums, l, v);
        access.store(state, cursor, multiply(m, v));
        access.store(costate, cursor, multiply(m, l));
      } else {
        const Pair v = multiply(m, access.load(state, cursor)), l = access.load(costate, cursor);
        access.store(state, cursor, v);
        accumulate(sums, l, kRows == 2 ? v : access.load(state, cursor));
        access.store(costate, cursor, multiply(m, l));
      }
    });
    if constexpr (kForm == kQuaternion) {
      const P a = add_outer(add_outer(P{}, sums.a, m.a), sums.b, m.b);
      sums.b = add_product(product(sums.b, m.a), P{-sums.a.re, -sums.a.im}, m.b);
      sums.a = a;
    }
    deliver(sums, to);
  }
};

}  // namespace
}  // namespace ketjit
