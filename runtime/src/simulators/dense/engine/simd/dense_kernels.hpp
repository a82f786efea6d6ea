// Kernels for diagonal tables, and for matrices on two or more bits.
#pragma once

#include "simulators/dense/engine/simd/vector.hpp"

namespace ketjit {
namespace {

template <typename Real>
class TableKernel {
 public:
  static constexpr Kernel kernel() { return {apply, add, overlap, undo}; }

 private:
  using P = Pack<Real>;

  template <typename Body>
  KETJIT_INLINE static void for_each(const Sweep& sweep, Body body) {
    for_each_cursor(sweep, [&](size_t c) { body(c & kOffsetMask, (c >> kTagShift) * sizeof(P)); });
  }

  KETJIT_KERNEL static void apply(const Sweep& sweep, const std::byte* table, std::byte* state) {
    for_each(sweep, [&](size_t offset, size_t entry) {
      at<P>(state, offset) = product(at<P>(table, entry), at<P>(state, offset));
    });
  }

  KETJIT_KERNEL static void add(const Sweep& sweep, const std::byte* table, int sign,
                                const std::byte* from, std::byte* to) {
    const Vector<Real> scale = Vector<Real>{} + Real(sign);
    for_each(sweep, [&](size_t offset, size_t entry) {
      at<P>(to, offset) =
          at<P>(to, offset) + scale * product(at<P>(table, entry), at<P>(from, offset));
    });
  }

  KETJIT_KERNEL static void overlap(const Sweep& sweep, const std::byte* costate,
                                    const std::byte* state, std::byte* sums) {
    for_each(sweep, [&](size_t offset, size_t entry) {
      at<P>(sums, entry) =
          add_outer(at<P>(sums, entry), at<P>(costate, offset), at<P>(state, offset));
    });
  }

  KETJIT_KERNEL static void undo(const Sweep& sweep, const std::byte* table, std::byte* costate,
                                 std::byte* state, std::byte* sums) {
    for_each(sweep, [&](size_t offset, size_t entry) {
      const P m = at<P>(table, entry), l = at<P>(costate, offset);
      const P v = product(m, at<P>(state, offset));
      at<P>(sums, entry) = add_outer(at<P>(sums, entry), l, v);
      at<P>(state, offset) = v;
      at<P>(costate, offset) = product(m, l);
    });
  }
};

// A matrix with a row for each pack of a group, and a column for each pack and flip of its lanes.
// Sizes of 0 are read from the step.
template <typename Real, int kRows, int kColumns>
class DenseKernel {
 public:
  static constexpr Kernel kernel() { return {apply, add, overlap, undo}; }

 private:
  using P = Pack<Real>;
  static constexpr int kRoom = kColumns ? kColumns : 1 << kMaxMatrixBits;

  class Access {
   public:
    KETJIT_INLINE explicit Access(const Step& step)
        : rows_(1 << step.pack_bits), columns_(1 << step.bits) {
      for (int j = 0; j < columns(); ++j) {
        unsigned lanes = 0;
        offsets_[j] = 0;
        for (int b = 0; j >> b; ++b) {
          offsets_[j] ^= j >> b & 1 ? step.pack_flips[b] : 0;
          lanes ^= j >> b & 1 ? step.lane_flips[b] : 0;
        }
        flips_[j] = LaneFlip<Real>(lanes);
      }
    }

    KETJIT_INLINE int rows() const { return kRows ? kRows : rows_; }
    KETJIT_INLINE int columns() const { return kColumns ? kColumns : columns_; }
    KETJIT_INLINE size_t offset(size_t cursor, int row) const { return cursor ^ offsets_[row]; }

    KETJIT_INLINE void load(const std::byte* state, size_t cursor, P* v) const {
      const int end = columns();
#pragma GCC unroll 4
      for (int j = 0; j < end; ++j) {
        const P& pack = at<P>(state, offset(cursor, j & (rows() - 1)));
        v[j] = j < rows() ? pack : flips_[j](pack);
      }
    }

    // Two partial sums halve the chain of dependent operations.
    KETJIT_INLINE P row_times(const std::byte* matrix, int row, const P* v) const {
      const P* m = &at<P>(matrix) + row * columns();
      P even = product(m[0], v[0]), odd = product(m[1], v[1]);
      for (int j = 2; j < columns(); j += 2) {
        even = add_product(even, m[j], v[j]);
        odd = add_product(odd, m[j + 1], v[j + 1]);
      }
      return even + odd;
    }

   private:
    int rows_, columns_;
    size_t offsets_[kRoom];
    LaneFlip<Real> flips_[kRoom];
  };

  KETJIT_KERNEL static void apply(const Sweep& sweep, const std::byte* matrix, std::byte* state) {
    const Access access(*sweep.step);
    for_each_cursor(sweep, [&](size_t cursor) {
      P v[kRoom];
      access.load(state, cursor, v);
      const int rows = access.rows();
#pragma GCC unroll 4
      for (int i = 0; i < rows; ++i) {
        at<P>(state, access.offset(cursor, i)) = access.row_times(matrix, i, v);
      }
    });
  }

  KETJIT_KERNEL static void add(const Sweep& sweep, const std::byte* matrix, int sign,
                                const std::byte* from, std::byte* to) {
    const Access access(*sweep.step);
    const Vector<Real> scale = Vector<Real>{} + Real(sign);
    for_each_cursor(sweep, [&](size_t cursor) {
      P v[kRoom];
      access.load(from, cursor, v);
      for (int i = 0; i < access.rows(); ++i) {
        P& out = at<P>(to, access.offset(cursor, i));
        out = out + scale * access.row_times(matrix, i, v);
      }
    });
  }

  KETJIT_KERNEL static void overlap(const Sweep& sweep, const std::byte* costate,
                                    const std::byte* state, std::byte* sums) {
    const Access access(*sweep.step);
    for_each_cursor(sweep, [&](size_t cursor) {
      P v[kRoom];
      access.load(state, cursor, v);
      for (int i = 0; i < access.rows(); ++i) {
        const P l = at<P>(costate, access.offset(cursor, i));
        P* row = &at<P>(sums) + i * access.columns();
        const int columns = access.columns();
#pragma GCC unroll 4
        for (int j = 0; j < columns; ++j) row[j] = add_outer(row[j], l, v[j]);
      }
    });
  }

  // These matrices are bound by arithmetic, so one loop would gain nothing.
  KETJIT_KERNEL static void undo(const Sweep& sweep, const std::byte* adjoint, std::byte* costate,
                                 std::byte* state, std::byte* sums) {
    apply(sweep, adjoint, state);
    overlap(sweep, costate, state, sums);
    apply(sweep, adjoint, costate);
  }
};

}  // namespace
}  // namespace ketjit
