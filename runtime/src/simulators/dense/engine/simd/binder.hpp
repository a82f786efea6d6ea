// Computes the coefficients of steps from the slots, and pulls their gradients back to the slots.
//
// The gradient of a real loss with respect to a complex z is d/dRe z + i d/dIm z. Running the same
// code on numbers with tangents gives the tangents of coefficients and of gradients.
#pragma once

#include "simulators/dense/engine/memory.hpp"
#include "simulators/dense/engine/simd/numbers.hpp"

namespace ketjit {
namespace {

template <typename N>
class Binder {
 public:
  using C = Gaussian<N>;
  static constexpr int kParts = kPartsOf<N>;

  // Two arrays with room for any step's entries, free for the caller.
  C *entries, *spare;

  explicit Binder(const Binding& binding) : schedule_(*binding.schedule), slots_(*binding.slots) {
    size_t factors = 0, largest = 0, chain = 0;
    for (size_t i = 0; i < binding.count; ++i) {
      const Step& step = schedule_.steps[binding.steps[i]];
      factors += step.factors;
      if (size(step) > largest) largest = size(step);
      if (size(step) * step.factors > chain) chain = size(step) * step.factors;
    }
    // A diagonal gate may have more entries than its table, if its rows are dependent.
    const size_t own = Factor::kOwn + (largest > 1 << kMaxTableBits ? largest : 1 << kMaxTableBits);
    const size_t padded = factors + kWidth<double>, count = 3 * largest + own + 2 * chain;
    entries = reinterpret_cast<C*>(scratch(count * sizeof(C) + 3 * padded * sizeof(N)));
    spare = entries + largest;
    work_ = spare + largest;
    own_ = work_ + largest;
    embedded_ = own_ + own;
    prefixes_ = embedded_ + chain;
    sines_ = reinterpret_cast<N*>(prefixes_ + chain);
    cosines_ = sines_ + padded;
    turn(binding, cosines_ + padded);
  }

  static bool diagonal(const Step& step) { return step.kernel == kTableKernel; }
  static size_t size(const Step& step) { return size_t{1} << (diagonal(step) ? 1 : 2) * step.bits; }

  // Each step of the binding in turn takes one of the next two calls.

  // Leaves the step's matrix in `entries`.
  void evaluate(const Step& step) {
    if (step.quaternion) {
      Quaternion q = quaternion(step, 0);
      for (uint32_t f = 1; f < step.factors; ++f) q = quaternion(step, f) * q;
      entries[0] = q.a;
      entries[1] = q.b;
      entries[2] = {-q.b.re, q.b.im};
      entries[3] = conjugate(q.a);
    } else {
      const C* whole = multiply_factors(step, step.factors);
      for (size_t e = 0; e < size(step); ++e) entries[e] = whole[e];
    }
    skip(step);
  }

  // Consumes the gradient of the step's matrix in `entries`.
  void pull(const Step& step) {
    step.quaternion ? pull_quaternions(step) : pull_matrices(step);
    skip(step);
  }

 private:
  void skip(const Step& step) {
    sines_ += step.factors;
    cosines_ += step.factors;
  }

  struct Quaternion {
    C a, b;

    KETJIT_INLINE Quaternion operator*(const Quaternion& o) const {
      return {subtract_inner(product(a, o.a), o.b, b), add_outer(product(a, o.b), b, o.a)};
    }
    KETJIT_INLINE Quaternion adjoint() const { return {conjugate(a), {-b.re, -b.im}}; }
  };

  enum class Adjoint { kNeither, kLeft, kRight };

  KETJIT_INLINE const Factor& factor(const Step& step, uint32_t f) const {
    return schedule_.factors[step.first_factor + f];
  }

  KETJIT_INLINE N read(int64_t slot) const {
    return read(slot, std::make_index_sequence<kParts>());
  }

  template <size_t... kIndices>
  KETJIT_INLINE N read(int64_t slot, std::index_sequence<kIndices...>) const {
    return N{(!kIsJet<N> || slots_.values[kIndices] ? slots_.values[kIndices][slot] : 0)...};
  }

  KETJIT_INLINE void add_gradient(int64_t slot, const N& gradient) const {
#pragma GCC unroll 16
    for (int p = 0; p < kParts; ++p) {
      if (slots_.gradients[p]) slots_.gradients[p][slot] += gradient[p];
    }
  }

  KETJIT_INLINE void add_angle_gradient(const Factor& f, const N& gradient) const {
    for (uint32_t s = 0; s < f.summands; ++s) {
      const Summand& summand = schedule_.summands[f.first_summand + s];
      add_gradient(summand.slot, gradient * summand.weight);
    }
  }

  void turn(const Binding& binding, N* angles) {
    size_t count = 0;
    for (size_t i = 0; i < binding.count; ++i) {
      const Step& step = schedule_.steps[binding.steps[i]];
      for (uint32_t f = 0; f < step.factors; ++f) {
        N angle{};
        for (uint32_t s = 0; s < factor(step, f).summands; ++s) {
          const Summand& summand = schedule_.summands[factor(step, f).first_summand + s];
          angle = angle + read(summand.slot) * summand.weight;
        }
        angles[count++] = angle;
      }
    }
    for (int i = 0; i < kWidth<double>; ++i) angles[count + i] = N{};
    const auto flat = [](N* numbers) { return reinterpret_cast<double*>(numbers); };
    sines_and_cosines(flat(angles), count * kParts, flat(sines_), flat(cosines_));
    if constexpr (kIsJet<N> && kParts > 1) {
      for (size_t i = 0; i < count; ++i) {
        const double sine = sines_[i][0], cosine = cosines_[i][0];
        sines_[i] = compose(angles[i], sine, cosine, -sine);
        cosines_[i] = compose(angles[i], cosine, -sine, -cosine);
      }
    }
  }

  KETJIT_INLINE Quaternion quaternion(const Step& step, uint32_t index) const {
    const Factor& f = factor(step, index);
    const N sine = f.summands ? sines_[index] : N{} + 1.0;
    return {{f.summands ? cosines_[index] : N{} + f.axis[0], sine * f.axis[1]},
            {sine * f.axis[2], sine * f.axis[3]}};
  }

  // Moved to where a factor acts, the gradient gives its angle's as a product with its axis.
  void pull_quaternions(const Step& step) {
    Quaternion w{entries[0] + conjugate(entries[3]), entries[1] + C{-entries[2].re, entries[2].im}};
    for (uint32_t f = step.factors; f--;) w = quaternion(step, f).adjoint() * w;
    for (uint32_t f = 0; f < step.factors; ++f) {
      const double* axis = factor(step, f).axis;
      add_angle_gradient(factor(step, f), w.a.im * axis[1] + w.b.re * axis[2] + w.b.im * axis[3]);
      if (f + 1 < step.factors) w = quaternion(step, f) * w * quaternion(step, f).adjoint();
    }
  }

  void embed(const Step& step, uint32_t index, C* out) {
    const Factor& f = factor(step, index);
    own_[Factor::kZero] = C{};
    own_[Factor::kOne] = {N{} + 1.0, N{}};
    const auto real = [&](size_t i) -> N {
      if (!f.constant) return read(f.slot + i);
      if (!f.summands) return N{} + f.constant[i];
      return cosines_[index] * f.cosine[i] + sines_[index] * f.sine[i] + f.constant[i];
    };
    const double sign = f.conjugate ? -1 : 1;
    for (size_t e = 0; e < f.size; ++e) {
      own_[Factor::kOwn + e] = {real(2 * e), real(2 * e + 1) * sign};
    }
    const uint16_t* map = &schedule_.maps[f.map];
    for (size_t e = 0, end = size(step); e < end; ++e) out[e] = own_[map[e]];
  }

  void pull_factor(const Step& step, uint32_t index, const C* gradient) {
    const Factor& f = factor(step, index);
    for (size_t e = 0; e < Factor::kOwn + f.size; ++e) own_[e] = C{};
    const uint16_t* map = &schedule_.maps[f.map];
    for (size_t e = 0, end = size(step); e < end; ++e) own_[map[e]] = own_[map[e]] + gradient[e];
    N by_cosine{}, by_sine{};
    for (size_t i = 0; i < 2 * f.size; ++i) {
      const C& z = own_[Factor::kOwn + i / 2];
      const N part = i % 2 ? z.im * (f.conjugate ? -1.0 : 1.0) : z.re;
      if (f.constant) {
        by_cosine = by_cosine + part * f.cosine[i];
        by_sine = by_sine + part * f.sine[i];
      } else {
        add_gradient(f.slot + i, part);
      }
    }
    add_angle_gradient(f, by_sine * cosines_[index] - by_cosine * sines_[index]);
  }

  [[gnu::noinline]] static void multiply(const Step& step, const C* a, const C* b, Adjoint adjoint,
                                         C* out) {
    const size_t d = size_t{1} << step.bits;
    const double left = adjoint == Adjoint::kLeft ? -1 : 1;
    const double right = adjoint == Adjoint::kRight ? -1 : 1;
    if (diagonal(step)) {
      for (size_t e = 0; e < d; ++e) {
        out[e] = product(C{a[e].re, a[e].im * left}, C{b[e].re, b[e].im * right});
      }
      return;
    }
    for (size_t e = 0; e < d * d; ++e) {
      const size_t i = e >> step.bits, j = e & (d - 1);
      C sum{};
      for (size_t k = 0; k < d; ++k) {
        const C &x = a[left < 0 ? k * d + i : i * d + k], &y = b[right < 0 ? j * d + k : k * d + j];
        sum = add_product(sum, C{x.re, x.im * left}, C{y.re, y.im * right});
      }
      out[e] = sum;
    }
  }

  const C* prefix(const Step& step, uint32_t last) const {
    return last ? prefixes_ + last * size(step) : embedded_;
  }

  // Embeds all factors, and returns the product of the first so many.
  const C* multiply_factors(const Step& step, uint32_t count) {
    const size_t n = size(step);
    for (uint32_t f = 0; f < step.factors; ++f) embed(step, f, embedded_ + f * n);
    for (uint32_t f = 1; f < count; ++f) {
      multiply(step, embedded_ + f * n, prefix(step, f - 1), Adjoint::kNeither, prefixes_ + f * n);
    }
    return prefix(step, count - 1);
  }

  void pull_matrices(const Step& step) {
    if (step.factors > 1) multiply_factors(step, step.factors - 1);
    C *gradient = entries, *next = spare;
    for (uint32_t f = step.factors - 1; f > 0; --f) {
      if (factor(step, f).summands || !factor(step, f).constant) {
        multiply(step, gradient, prefix(step, f - 1), Adjoint::kRight, work_);
        pull_factor(step, f, work_);
      }
      multiply(step, embedded_ + f * size(step), gradient, Adjoint::kLeft, next);
      C* const used = gradient;
      gradient = next;
      next = used;
    }
    if (factor(step, 0).summands || !factor(step, 0).constant) pull_factor(step, 0, gradient);
  }

  const Schedule& schedule_;
  const Slots& slots_;
  C *work_, *own_, *embedded_, *prefixes_;
  N *sines_, *cosines_;
};

}  // namespace
}  // namespace ketjit
