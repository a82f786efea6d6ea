// Spreads the entries of steps over the lanes of coefficient packs, and collects their gradients.
#pragma once

#include "simulators/dense/engine/simd/binder.hpp"

namespace ketjit {
namespace {

template <typename Real>
class Coefficients {
 public:
  static void bind(const Binding& binding) {
    if (binding.per_lane) return bind_as<Lanes>(binding);
    if (binding.slots->order == 0) return bind_as<Jet<1>>(binding);
    if (binding.slots->order == 1) return bind_as<Jet<2>>(binding);
    bind_as<Jet<4>>(binding);
  }

  static void pull(const Binding& binding) {
    if (binding.per_lane) return pull_as<Lanes>(binding);
    if (binding.slots->order == 0) return pull_as<Jet<1>>(binding);
    pull_as<Jet<2>>(binding);
  }

 private:
  using V = Vector<Real>;
  using P = Pack<Real>;
  static constexpr int kLanes = kWidth<Real>;
  using Lanes = typename VectorOf<double, kLanes>::Type;

  template <typename N>
  static void bind_as(const Binding& binding) {
    Binder<N> binder(binding);
    for (size_t i = 0; i < binding.count; ++i) {
      const Step& step = binding.schedule->steps[binding.steps[i]];
      binder.evaluate(step);
      spread(step, binder.entries, binding.matrices);
      if constexpr (kIsJet<N> && kPartsOf<N> > 1) {
        uint8_t moving = 0;
        for (size_t e = 0; e < binder.size(step); ++e) {
          for (int c = 1; c < kPartsOf<N>; ++c) {
            moving |= (binder.entries[e].re[c] != 0 || binder.entries[e].im[c] != 0) << c;
          }
        }
        binding.moving[binding.steps[i]] = moving;
      }
      if (!binding.adjoints[0]) continue;
      const size_t last_column = (size_t{1} << step.bits) - 1;
      for (size_t e = 0; e < binder.size(step); ++e) {
        const size_t mirror = (e & last_column) << step.bits | e >> step.bits;
        binder.spare[e] = conjugate(binder.entries[binder.diagonal(step) ? e : mirror]);
      }
      spread(step, binder.spare, binding.adjoints);
    }
  }

  template <typename N>
  static void spread(const Step& step, const Gaussian<N>* entries, const Components& tables) {
    const size_t count = step.packs;
    for (int c = 0; c < (kIsJet<N> ? kPartsOf<N> : 1); ++c) {
      P* packs = &at<P>(tables[c]) + step.first_pack;
      if constexpr (!kIsJet<N>) {
        for (size_t e = 0; e < count; ++e) {
          packs[e] = {__builtin_convertvector(entries[e].re, V),
                      __builtin_convertvector(entries[e].im, V)};
        }
      } else if (step.uniform) {
        for (size_t e = 0; e < count; ++e) {
          packs[e] = {Real(entries[e].re[c]) - V{}, Real(entries[e].im[c]) - V{}};
        }
      } else {
        for (int l = 0; l < kLanes; ++l) {
          const size_t shift = step.lane_entries[l];
          if (step.active_lanes >> l & 1) {
            for (size_t e = 0; e < count; ++e) {
              packs[e].re[l] = Real(entries[e ^ shift].re[c]);
              packs[e].im[l] = Real(entries[e ^ shift].im[c]);
            }
            continue;
          }
          const size_t stride = step.kernel == kTableKernel ? 1 : (size_t{1} << step.bits) + 1;
          for (size_t e = 0; e < count; ++e) packs[e].re[l] = packs[e].im[l] = 0;
          for (size_t e = 0; c == 0 && e < count; e += stride) packs[e].re[l] = 1;
        }
      }
    }
  }

  template <typename N>
  static void pull_as(const Binding& binding) {
    Binder<N> binder(binding);
    for (size_t i = 0; i < binding.count; ++i) {
      const Step& step = binding.schedule->steps[binding.steps[i]];
      for (size_t e = 0; e < binder.size(step); ++e) binder.entries[e] = Gaussian<N>{};
      for (int c = 0; c < (kIsJet<N> ? kPartsOf<N> : 1); ++c) {
        auto* totals = reinterpret_cast<Gaussian<Lanes>*>(binding.totals[c]) + step.first_pack;
        for (size_t e = 0; e < step.packs; ++e) {
          if constexpr (kIsJet<N>) {
            for (int l = 0; l < kLanes; ++l) {
              if (!(step.active_lanes >> l & 1)) continue;
              binder.entries[e ^ step.lane_entries[l]].re[c] += totals[e].re[l];
              binder.entries[e ^ step.lane_entries[l]].im[c] += totals[e].im[l];
            }
          } else {
            binder.entries[e] = totals[e];
          }
          totals[e] = Gaussian<Lanes>{};
        }
      }
      binder.pull(step);
    }
  }
};

}  // namespace
}  // namespace ketjit
