#include "simulators/dense/engine/wide.hpp"

#include <algorithm>
#include <cmath>

#include "simulators/dense/engine/backend.hpp"
#include "simulators/dense/engine/evolution/evolution.hpp"
#include "simulators/dense/engine/threads.hpp"

namespace ketjit {
namespace {

enum class Mode { kAssign, kAdd, kSubtract };

// The amplitudes fall into groups, one for each value of the bits that the operation does not use.
class WideMap {
 public:
  WideMap(const Wide& wide, const Layout& layout)
      : wide_(wide),
        size_(bit(wide.bits.size())),
        free_((layout.amplitudes() - 1) & ~wide.controls & ~combine(wide.bits, size_ - 1)),
        groups_(bit(std::popcount(free_))),
        inner_(wide.bits),
        outer_(single_bits(free_)),
        threaded_(double(groups_) * wide.reals() >= 8 * settings().threaded_work) {}

  // Applies the entries, or their adjoint. `from` and `to` are the same only when assigning.
  void transform(const double* values, bool adjoint, Mode mode, Amplitudes from,
                 Amplitudes to) const {
    if (!values) return;
    const auto* entries = reinterpret_cast<const Complex*>(values + wide_.slot);
    const bool transpose = wide_.transpose != adjoint;
    const double sign = wide_.conjugate != adjoint ? -1 : 1;
    const auto entry = [&](size_t e) {
      return Complex(entries[e].real(), sign * entries[e].imag());
    };
    in_chunks(groups_, [&](size_t first, size_t end) {
      std::vector<Complex> in(wide_.kind == Wide::Kind::kMatrix ? size_ : 0), out(in.size());
      for (size_t group = first; group < end; ++group) {
        const Mask base = outer_(group) | wide_.control_values;
        const auto get = [&](size_t i) {
          if ((group * size_ + i) % kPollEvery == 0) poll();
          return from.get(base | inner_(i));
        };
        const auto put = [&](size_t i, Complex value) {
          if (mode == Mode::kAssign) return to.set(base | inner_(i), value);
          to.add(base | inner_(i), mode == Mode::kAdd ? value : -value);
        };
        if (wide_.kind == Wide::Kind::kDiagonal) {
          for (size_t i = 0; i < size_; ++i) put(i, times(entry(i), get(i)));
        } else if (wide_.kind == Wide::Kind::kMatrix) {
          for (size_t i = 0; i < size_; ++i) in[i] = get(i);
          multiply(entry, transpose, in, out);
          for (size_t i = 0; i < size_; ++i) put(i, out[i]);
        } else if (transpose) {
          Complex sum = 0;
          for (size_t i = 0; i < size_; ++i) sum += times(entry(i), get(i));
          for (size_t i = 0; i < size_; ++i) put(i, i ? 0 : sum);
        } else {
          const Complex amplitude = get(0);
          for (size_t i = 0; i < size_; ++i) put(i, times(entry(i), amplitude));
        }
      }
    });
  }

  // Adds costate state^H to the gradient. Each task owns some rows of the stored entries.
  void overlap(Amplitudes costate, Amplitudes state, double* gradient) const {
    if (!gradient) return;
    auto* entries = reinterpret_cast<Complex*>(gradient + wide_.slot);
    const size_t columns = wide_.kind == Wide::Kind::kMatrix ? size_ : 1;
    // A transposed entry's gradient is the conjugate of what swapping the states gives.
    const Amplitudes left = wide_.transpose ? state : costate;
    const Amplitudes right = wide_.transpose ? costate : state;
    const double sign = wide_.transpose != wide_.conjugate ? -1 : 1;
    in_chunks(size_, [&](size_t first, size_t end) {
      std::vector<Complex> row(columns);
      for (size_t group = 0, work = 0; group < groups_; ++group) {
        const Mask base = outer_(group) | wide_.control_values;
        for (size_t j = 0; j < columns; ++j) row[j] = conj(right.get(base | inner_(j)));
        for (size_t i = first; i < end; ++i) {
          if ((work += columns) % kPollEvery == 0) poll();
          const Complex value = left.get(base | inner_(i));
          if (wide_.kind == Wide::Kind::kDiagonal) row[0] = conj(right.get(base | inner_(i)));
          for (size_t j = 0; j < columns; ++j) {
            const Complex term = times(value, row[j]);
            entries[i * columns + j] += Complex(term.real(), sign * term.imag());
          }
        }
      }
    });
  }

 private:
  static constexpr size_t kPollEvery = size_t{1} << 12;

  template <typename Work>
  void in_chunks(size_t count, Work work) const {
    const size_t chunks = threaded_ ? std::min<size_t>(count, 16) : 1, share = count / chunks;
    parallel_for(chunks, true, [&](size_t chunk) { work(chunk * share, (chunk + 1) * share); });
  }

  template <typename Entry>
  void multiply(Entry entry, bool transpose, const std::vector<Complex>& in,
                std::vector<Complex>& out) const {
    std::ranges::fill(out, 0);
    for (size_t i = 0; i < size_; ++i) {
      if (transpose) {
        for (size_t j = 0; j < size_; ++j) out[j] += times(entry(i * size_ + j), in[i]);
      } else {
        Complex sum = 0;
        for (size_t j = 0; j < size_; ++j) sum += times(entry(i * size_ + j), in[j]);
        out[i] = sum;
      }
    }
  }

  const Wide& wide_;
  size_t size_;
  Mask free_;
  size_t groups_;
  BitMap inner_, outer_;
  bool threaded_;
};

void apply(const WideMap& map, const Slots& slots, bool adjoint, Tangents& state, int element) {
  for (int c = state.count(); c--;) {
    for_each_split(c, [&](int a, int rest) {
      map.transform(slots.values[a + element], adjoint, a ? Mode::kAdd : Mode::kAssign,
                    state.amplitudes(rest, element), state.amplitudes(c, element));
    });
  }
}

}  // namespace

void apply_wide(const Wide& wide, const Slots& slots, Tangents& state) {
  if (wide.generator) return apply_evolution(wide, slots, state);
  const WideMap map(wide, state.layout());
  for (int e = 0; e < state.layout().elements; ++e) apply(map, slots, false, state, e);
}

void reverse_wide(const Wide& wide, const Slots& slots, bool undo, Tangents& state,
                  Tangents& costate) {
  if (wide.generator) return reverse_evolution(wide, slots, state, costate);
  const WideMap map(wide, state.layout());
  const bool wanted = any_marked(slots.wanted, wide.slot, wide.reals());
  for (int e = 0; e < state.layout().elements; ++e) {
    for (int c = 0; c < state.count(); ++c) {
      const Amplitudes own = state.amplitudes(c, e);
      if (undo && c)
        map.transform(slots.values[1], false, Mode::kSubtract, state.amplitudes(0), own);
      if (undo) map.transform(slots.values[e], true, Mode::kAssign, own, own);
      if (!wanted) continue;
      for_each_split(c, [&](int a, int b) {
        map.overlap(costate.amplitudes(a, e), state.amplitudes(b, e), slots.gradients[c + e]);
      });
    }
    apply(map, slots, true, costate, e);
  }
}

bool is_unitary(const Suspect& suspect, const double* values, bool single) {
  const auto* entries = reinterpret_cast<const Complex*>(values + suspect.slot);
  const size_t size = bit(suspect.bits);
  const double tolerance = single ? 5e-7 : 5e-14;
  if (suspect.diagonal) {
    return std::all_of(entries, entries + size,
                       [&](Complex z) { return std::abs(norm(z) - 1) <= tolerance; });
  }
  // M^H M must fix every basis vector or, where that is too dear, two vectors without a pattern.
  const bool exact = suspect.bits <= kMaxMatrixBits;
  std::vector<Complex> probe(size), image(size);
  for (size_t p = 0; p < (exact ? size : 2); ++p) {
    for (size_t j = 0; j < size; ++j) {
      probe[j] = exact ? j == p : std::polar(1.0, std::sqrt(2.0 + p) * double(j) * double(j));
    }
    std::ranges::fill(image, 0);
    for (size_t i = 0; i < size; ++i) {
      Complex sum = 0;
      for (size_t j = 0; j < size; ++j) sum += times(entries[i * size + j], probe[j]);
      for (size_t j = 0; j < size; ++j) image[j] += times(conj(entries[i * size + j]), sum);
    }
    for (size_t j = 0; j < size; ++j) {
      if (!(norm(image[j] - probe[j]) <= tolerance * tolerance)) return false;
    }
  }
  return true;
}

}  // namespace ketjit
