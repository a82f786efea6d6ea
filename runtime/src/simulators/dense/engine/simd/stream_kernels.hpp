// Kernels that stream over consecutive packs: copies of tiles, observables and sums.
#pragma once

#include "simulators/dense/engine/simd/vector.hpp"

namespace ketjit {
namespace {

template <typename Real>
class Streams {
  using V = Vector<Real>;
  using P = Pack<Real>;
  static constexpr int kLanes = kWidth<Real>;
  using Doubles = typename VectorOf<double, kLanes>::Type;

 public:
  static void gather(const TileCopy& copy, const std::byte* memory, std::byte* scratch) {
    for_each_pack(copy, memory,
                  [&](size_t far, size_t near) { at<P>(scratch, near) = at<P>(memory, far); });
  }

  static void scatter(const TileCopy& copy, std::byte* memory, const std::byte* scratch) {
    for_each_pack(copy, memory,
                  [&](size_t far, size_t near) { at<P>(memory, far) = at<P>(scratch, near); });
  }

  static void flush(std::byte* sums, size_t vectors, double* totals) {
    for (size_t i = 0; i < vectors; ++i) {
      V& sum = at<V>(sums, i * sizeof(V));
      add_to(totals + i * kLanes, sum);
      sum = V{};
    }
  }

  // A table is the Walsh-Hadamard transform of its terms' coefficients.
  static void bind_terms(const Observable& observable, const double* const* values, bool per_lane,
                         std::byte* tables) {
    for (const TermGroup& group : observable.groups) {
      V* table = &at<V>(tables) + group.table;
      const size_t size = size_t{1} << group.bits;
      for (size_t i = 0; i < size; ++i) table[i] = V{};
      for (uint32_t t = 0; t < group.terms; ++t) {
        const TermGroup::Term& term = observable.terms[group.first_term + t];
        V coefficient = V{} + Real(values[0][term.slot]);
        for (int l = 1; per_lane && l < kLanes; ++l) coefficient[l] = Real(values[l][term.slot]);
        table[term.frequency] +=
            (term.negative ? -coefficient : coefficient) * lane_signs<Real>(term.lane_sign);
      }
      for (size_t half = 1; half < size; half *= 2) {
        for (size_t first = 0; first < size; first += 2 * half) {
          for (size_t i = first; i < first + half; ++i) {
            const V a = table[i], b = table[i + half];
            table[i] = a + b;
            table[i + half] = a - b;
          }
        }
      }
    }
  }

  KETJIT_KERNEL static void add_terms(const Observable& observable, const std::byte* tables,
                                      Block block, const std::byte* state, std::byte* out) {
    P* sums = &at<P>(out);
    if (block.bits >= kRunBits) return add_terms_by_runs(observable, tables, block, state, sums);
    for (const TermGroup& group : observable.groups) {
      const V* table = &at<V>(tables) + group.table;
      for_each_flipped(group, block, state, [&](size_t i, uint32_t tag, const P& v) {
        const V weight = table[tag];
        sums[i] = {sums[i].re + weight * v.re, sums[i].im + weight * v.im};
      });
    }
  }

  KETJIT_KERNEL static void overlap_terms(const TermGroup& group, Block block, const std::byte* bra,
                                          const std::byte* ket, std::byte* sums) {
    const P* left = &at<P>(bra) + block.first;
    if (block.bits >= kRunBits) return overlap_by_runs(group, block, left, ket, &at<V>(sums));
    for_each_flipped(group, block, ket, [&](size_t i, uint32_t tag, const P& v) {
      at<V>(sums, tag * sizeof(V)) += left[i].re * v.re + left[i].im * v.im;
    });
  }

  static void dot(const std::byte* a, const std::byte* b, size_t packs, double* totals) {
    const P *x = &at<P>(a), *y = &at<P>(b);
    V re{}, im{};
    for (size_t i = 0; i < packs; ++i) {
      re += x[i].re * y[i].re;
      im += x[i].im * y[i].im;
    }
    add_to(totals, re + im);
  }

  static void products(const std::byte* a, const std::byte* b, size_t packs, double* totals) {
    const P *x = &at<P>(a), *y = &at<P>(b);
    for (size_t i = 0; i < packs; ++i) {
      add_to(totals + i * kLanes, x[i].re * y[i].re + x[i].im * y[i].im);
    }
  }

  static void add_scaled(const double* weights, size_t stride, const std::byte* from, size_t packs,
                         std::byte* to) {
    P* out = &at<P>(to);
    for (size_t i = 0; i < packs; ++i) {
      Doubles weight;
      __builtin_memcpy(&weight, weights + i * stride, sizeof weight);
      out[i] = out[i] + __builtin_convertvector(weight, V) * (&at<P>(from))[i];
    }
  }

 private:
  // The sums of a run of so many packs stay in registers while many groups add to them.
  static constexpr int kRunBits = kVectorBytes > 32 ? 3 : 2;
  static constexpr size_t kRun = size_t{1} << kRunBits, kGroupsAtOnce = 32;

  KETJIT_INLINE static uint32_t first_tag(const TermGroup& group, Block block) {
    uint32_t tag = 0;
    for (int b = 0; b < group.bits; ++b) {
      tag |= uint32_t(__builtin_parityll(block.first & group.tags[b])) << b;
    }
    return tag;
  }

  // As for_each_flipped, for the run that starts with this pack. It moves the tag to the next run.
  template <typename Body>
  KETJIT_INLINE static void for_run(const TermGroup& group, Mask first, const std::byte* state,
                                    uint32_t& next_tag, Body body) {
    const size_t inner = group.pack_flip & (kRun - 1);
    const P* source = &at<P>(state) + (first ^ group.pack_flip ^ inner);
    uint32_t tag = next_tag;
    const auto loop = [&](auto fetch) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kRun; ++i) {
        if (i) tag ^= group.deltas[__builtin_ctzll(i)];
        body(i, tag, fetch(source[i ^ inner]));
      }
    };
    const LaneFlip<Real> flip(group.lane_flip);
    if (group.lane_flip && group.imaginary) {
      loop([&](const P& v) { return flip({-v.im, v.re}); });
    } else if (group.lane_flip) {
      loop([&](const P& v) { return flip(v); });
    } else if (group.imaginary) {
      loop([&](const P& v) { return P(-v.im, v.re); });
    } else {
      loop([&](const P& v) { return v; });
    }
    next_tag = tag ^ group.deltas[__builtin_ctzll((first + kRun) | Mask{1} << kBlockBits)];
  }

  KETJIT_INLINE static void add_terms_by_runs(const Observable& observable, const std::byte* tables,
                                              Block block, const std::byte* state, P* sums) {
    const TermGroup* groups = observable.groups.data();
    for (size_t left = observable.groups.size(), count; left > 0; left -= count, groups += count) {
      count = left < kGroupsAtOnce ? left : kGroupsAtOnce;
      uint32_t tags[kGroupsAtOnce];
      for (size_t g = 0; g < count; ++g) tags[g] = first_tag(groups[g], block);
      for (size_t start = 0; start >> block.bits == 0; start += kRun) {
        V re[kRun], im[kRun];
#pragma GCC unroll 8
        for (size_t i = 0; i < kRun; ++i) re[i] = sums[start + i].re, im[i] = sums[start + i].im;
        for (size_t g = 0; g < count; ++g) {
          const V* table = &at<V>(tables) + groups[g].table;
          for_run(groups[g], block.first + start, state, tags[g],
                  [&](size_t i, uint32_t tag, const P& v) {
                    re[i] += table[tag] * v.re;
                    im[i] += table[tag] * v.im;
                  });
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < kRun; ++i) sums[start + i] = {re[i], im[i]};
      }
    }
  }

  KETJIT_INLINE static void overlap_by_runs(const TermGroup& group, Block block, const P* left,
                                            const std::byte* ket, V* sums) {
    uint32_t tag = first_tag(group, block), moves = 0;
    for (int b = 0; b < kRunBits; ++b) moves |= group.deltas[b];
    for (size_t start = 0; start >> block.bits == 0; start += kRun) {
      const uint32_t first = tag;
      V products[kRun];
      for_run(group, block.first + start, ket, tag, [&](size_t i, uint32_t, const P& v) {
        products[i] = left[start + i].re * v.re + left[start + i].im * v.im;
      });
      // Sums to one place in memory would each wait for the last.
      V total = products[0];
      uint32_t place = first;
#pragma GCC unroll 8
      for (size_t i = 1; i < kRun; ++i) {
        if (moves) {
          sums[place ^= group.deltas[__builtin_ctzll(i)]] += products[i];
        } else {
          total += products[i];
        }
      }
      sums[first] += total;
    }
  }

  KETJIT_INLINE static void add_to(double* totals, V sum) {
    Doubles total;
    __builtin_memcpy(&total, totals, sizeof total);
    total += __builtin_convertvector(sum, Doubles);
    __builtin_memcpy(totals, &total, sizeof total);
  }

  // Runs lie far apart, where the hardware does not prefetch.
  template <typename Body>
  KETJIT_INLINE static void for_each_pack(const TileCopy& copy, const std::byte* memory,
                                          Body body) {
    constexpr size_t kAhead = 8, kLine = 64;
    const size_t length = size_t{1} << copy.run_bits;
    const size_t runs = size_t{1} << (copy.bits - copy.run_bits);
    uint32_t inner[kRunBytes / sizeof(P)];
    inner[0] = 0;
    for (size_t i = 1; i < length; ++i) {
      inner[i] = inner[i & (i - 1)] ^ copy.offsets[__builtin_ctzll(i)];
    }
    size_t far_deltas[Span::kMaxRank + 1] = {}, near_deltas[Span::kMaxRank + 1] = {};
    for (size_t b = copy.run_bits, far = 0, near = 0; b < size_t(copy.bits); ++b) {
      far_deltas[b - copy.run_bits] = far ^= copy.basis[b] * sizeof(P);
      near_deltas[b - copy.run_bits] = near ^= copy.offsets[b];
    }
    size_t far = copy.memory_start, near = copy.scratch_start, ahead = far;
    for (size_t r = 1; r <= kAhead; ++r) ahead ^= far_deltas[__builtin_ctzll(r)];
    for (size_t r = 1; r <= runs; ++r) {
      if (r + kAhead <= runs) {
        for (size_t b = 0; b < length * sizeof(P); b += kLine)
          __builtin_prefetch(memory + ahead + b);
        ahead ^= far_deltas[__builtin_ctzll(r + kAhead)];
      }
      for (size_t i = 0; i < length; ++i) body(far + i * sizeof(P), near ^ inner[i]);
      far ^= far_deltas[__builtin_ctzll(r)];
      near ^= near_deltas[__builtin_ctzll(r)];
    }
  }

  // Passes each pack's number in the block, its tag, and the flipped state there, times 1 or i.
  template <typename Body>
  KETJIT_INLINE static void for_each_flipped(const TermGroup& group, Block block,
                                             const std::byte* state, Body body) {
    const size_t count = size_t{1} << block.bits, inner = group.pack_flip & (count - 1);
    const P* source = &at<P>(state) + (block.first ^ group.pack_flip ^ inner);
    const uint32_t start = first_tag(group, block);
    const auto loop = [&](auto fetch) {
      uint32_t tag = start;
      for (size_t i = 0; i < count; ++i) {
        body(i, tag, fetch(source[i ^ inner]));
        tag ^= group.deltas[unsigned(__builtin_ctzll(i + 1))];
      }
    };
    const LaneFlip<Real> flip(group.lane_flip);
    if (group.imaginary) {
      loop([&](const P& v) { return flip({-v.im, v.re}); });
    } else if (group.lane_flip) {
      loop([&](const P& v) { return flip(v); });
    } else {
      loop([&](const P& v) { return v; });
    }
  }
};

}  // namespace
}  // namespace ketjit
