#include "engine/readouts.hpp"

#include <algorithm>
#include <stdexcept>

#include "engine/backend.hpp"
#include "engine/threads.hpp"

namespace ketjit {
namespace {

using Kind = Readout::Kind;

constexpr Mask kPollEvery = Mask{1} << 14;

// Splits a basis state into its values on some wires and on the others.
struct Partition {
  Partition(int count, std::span<const int> wires)
      : bits(wire_bits({.wires = count}, wires)),
        rest_bits(single_bits((bit(count) - 1) ^ combine(bits, bit(bits.size()) - 1))),
        kept(bits),
        rest(rest_bits) {}

  std::vector<Mask> bits, rest_bits;
  BitMap kept, rest;
};

// From a basis state to its value on the wires.
BitMap projection(int count, std::span<const int> wires) {
  std::vector<Mask> images(count);
  for (size_t i = 0; i < wires.size(); ++i)
    images[count - 1 - wires[i]] = bit(wires.size() - 1 - i);
  return BitMap(images);
}

Mask spread_bits(Mask x) {
  x = (x | x << 16) & 0x0000ffff0000ffff;
  x = (x | x << 8) & 0x00ff00ff00ff00ff;
  x = (x | x << 4) & 0x0f0f0f0f0f0f0f0f;
  x = (x | x << 2) & 0x3333333333333333;
  return (x | x << 1) & 0x5555555555555555;
}

// The entries of one element's density matrix, whether it is stored or is that of a state vector.
class Density {
 public:
  Density(const Tangents& state, int element)
      : mixed_(state.layout().reg.mixed),
        count_(state.count()),
        parts_{state.amplitudes(0, element), state.amplitudes(1, element),
               state.amplitudes(2, element), state.amplitudes(3, element)} {}

  Complex get(int component, Mask row, Mask column) const {
    if (mixed_) return parts_[component].get(index(row, column));
    Complex sum = 0;
    for_each_split(component, [&](int a, int b) {
      sum += times(parts_[a].get(row), conj(parts_[b].get(column)));
    });
    return sum;
  }

  // This is a costate. Adds to a component the gradient of Re(conj(weight) entry), where the entry
  // is of the state's component `source`.
  void pull(int component, const Density& state, int source, Mask row, Mask column,
            Complex weight) const {
    if (mixed_) {
      if (source == 0) parts_[component].add(index(row, column), weight);
      return;
    }
    parts_[component].add(row, times(weight, state.parts_[source].get(column)));
    parts_[component].add(column, times(conj(weight), state.parts_[source].get(row)));
  }

  // The same for all components, with a weight that has no tangent.
  void pull(const Density& state, Mask row, Mask column, Complex weight) const {
    for (int c = 0; c < count_; ++c) pull(c, state, c, row, column, weight);
  }

 private:
  static Mask index(Mask row, Mask column) { return spread_bits(row) << 1 | spread_bits(column); }

  bool mixed_;
  int count_;
  std::array<Amplitudes, kMaxComponents> parts_;
};

bool worth_threads(Mask amplitudes) { return amplitudes >= 4 * settings().threaded_work; }

// Calls visit(chunk, basis state) for all basis states.
template <typename Visit>
void for_each_basis_state(Mask count, size_t chunks, Visit visit) {
  parallel_for(chunks, true, [&](size_t chunk) {
    for (Mask x = count / chunks * chunk, end = x + count / chunks; x < end; ++x) {
      if (x % kPollEvery == kPollEvery - 1) poll();
      visit(chunk, x);
    }
  });
}

// One readout of one element.
class Reader {
 public:
  Reader(const Measurement& m, int element)
      : m_(m),
        element_(element),
        wires_(m.state.layout().reg.wires),
        last_(m.state.count() - 1),
        state_(m.state, element),
        costate_(m.costate ? *m.costate : m.state, element),
        result_(m.results[element]),
        cotangent_(m.costate ? m.cotangents[element] : nullptr) {}

  void run() const {
    if (!result_ && !cotangent_) return;
    switch (m_.readout.kind) {
      case Kind::kExpectation:
        for (const PauliTerm& term : m_.readout.terms) pauli_word(term);
        return;
      case Kind::kSparse:
        return sparse();
      case Kind::kProbabilities:
        return probabilities();
      case Kind::kDensity:
        return density();
      case Kind::kState:
        return amplitudes();
      case Kind::kMean:
        return mean();
      case Kind::kSamples:
      case Kind::kValueSamples:
        throw std::invalid_argument("Samples are not a readout of the simulator.");
    }
  }

 private:
  using Jet = std::array<double, kMaxComponents>;

  // Adds slot * value to a result, and the slot's gradient. Adds the value's cotangent to `weight`.
  void scale_by_slot(int64_t slot, const Jet& value, int64_t output, Jet& weight) const {
    for_each_split(last_, [&](int a, int b) {
      if (result_) result_[output] += m_.slots.real(a + element_, slot) * value[b];
    });
    for (int c = 0; cotangent_ && c <= last_; ++c) {
      double* gradient = m_.slots.gradients[c + element_];
      if (gradient) gradient[slot] += cotangent_[output] * value[c];
      weight[c] += cotangent_[output] * m_.slots.real(c + element_, slot);
    }
  }

  void pull_entry(Mask row, Mask column, Complex phase, const Jet& weight) const {
    for (int c = 0; c <= last_; ++c) {
      for_each_split(
          c, [&](int a, int b) { costate_.pull(c, state_, b, row, column, weight[a] * phase); });
    }
  }

  // tr(P rho) is the sum of (-i)^ys (-1)^(sign . x) rho[x ^ flip][x].
  void pauli_word(const PauliTerm& term) const {
    Mask flip = 0, sign = 0;
    Complex phase = 1;
    for (size_t i = 0; i < term.wires.size(); ++i) {
      flip |= term.letters[i] <= 2 ? bit(wires_ - 1 - term.wires[i]) : 0;
      sign |= term.letters[i] >= 2 ? bit(wires_ - 1 - term.wires[i]) : 0;
      if (term.letters[i] == 2) phase *= Complex(0, -1);
    }
    poll();
    const auto phase_at = [&](Mask x) { return parity(x & sign) ? -phase : phase; };
    Jet value{}, weight{};
    for (int c = 0; c <= last_; ++c) {
      for (Mask x = 0; x < bit(wires_); ++x) {
        value[c] += times(phase_at(x), state_.get(c, x ^ flip, x)).real();
      }
    }
    scale_by_slot(term.slot, value, 0, weight);
    for (Mask x = 0; cotangent_ && x < bit(wires_); ++x) {
      pull_entry(x ^ flip, x, conj(phase_at(x)), weight);
    }
  }

  void sparse() const {
    const Readout& readout = m_.readout;
    const Partition part(wires_, readout.wires);
    double sum = 0;
    for (Mask r = 0, work = 0; r < bit(part.rest_bits.size()); ++r) {
      const Mask base = part.rest(r);
      for (size_t e = 0; e < readout.rows.size(); ++e) {
        if (++work % kPollEvery == 0) poll();
        const Complex entry = m_.slots.complex(element_, readout.slot + 2 * e);
        const Mask row = base | part.kept(readout.columns[e]),
                   column = base | part.kept(readout.rows[e]);
        if (result_) sum += times(entry, state_.get(last_, row, column)).real();
        if (cotangent_) costate_.pull(state_, row, column, *cotangent_ * conj(entry));
      }
    }
    if (result_) *result_ += sum;
  }

  void probabilities() const {
    if (result_) add_probabilities(m_.state, last_, element_, m_.readout.wires, result_);
    if (!cotangent_) return;
    const BitMap outcome = projection(wires_, m_.readout.wires);
    for_each_basis_state(bit(wires_), chunks(), [&](size_t, Mask x) {
      costate_.pull(state_, x, x, cotangent_[outcome(x)]);
    });
  }

  void density() const {
    const Partition part(wires_, m_.readout.wires);
    const Mask size = bit(part.bits.size());
    for (Mask r = 0, work = 0; r < bit(part.rest_bits.size()); ++r) {
      const Mask base = part.rest(r);
      for (Mask e = 0; e < size * size; ++e) {
        if (++work % kPollEvery == 0) poll();
        const Mask row = base | part.kept(e >> part.bits.size()),
                   column = base | part.kept(e & (size - 1));
        if (result_) reinterpret_cast<Complex*>(result_)[e] += state_.get(last_, row, column);
        if (cotangent_)
          costate_.pull(state_, row, column, {cotangent_[2 * e], cotangent_[2 * e + 1]});
      }
    }
  }

  void amplitudes() const {
    if (m_.state.layout().reg.mixed) {
      throw std::invalid_argument("A density matrix has no state vector.");
    }
    const Amplitudes state = m_.state.amplitudes(last_, element_);
    const Amplitudes costate = (m_.costate ? *m_.costate : m_.state).amplitudes(0, element_);
    for_each_basis_state(bit(wires_), chunks(), [&](size_t, Mask x) {
      if (result_) reinterpret_cast<Complex*>(result_)[x] += state.get(x);
      if (cotangent_) costate.add(x, {cotangent_[2 * x], cotangent_[2 * x + 1]});
    });
  }

  void mean() const {
    Jet norm{}, weight{};
    for (int c = 0; c <= last_; ++c) add_probabilities(m_.state, c, element_, {}, &norm[c]);
    for (int64_t i = 0; i < m_.readout.size; ++i)
      scale_by_slot(m_.readout.slot + i, norm, i, weight);
    if (!cotangent_) return;
    for_each_basis_state(bit(wires_), chunks(),
                         [&](size_t, Mask x) { pull_entry(x, x, 1, weight); });
  }

  size_t chunks() const {
    return worth_threads(bit(wires_)) ? std::min(kMaxChunks, bit(wires_)) : 1;
  }

  const Measurement& m_;
  int element_, wires_, last_;
  Density state_, costate_;
  double* result_;
  const double* cotangent_;
};

}  // namespace

void add_probabilities(const Tangents& state, int component, int element,
                       std::span<const int> wires, double* result) {
  constexpr Mask kMaxPrivateSums = 1 << 10;
  const int count = state.layout().reg.wires;
  const Density density(state, element);
  const BitMap outcome = projection(count, wires);
  const Mask size = bit(wires.size());
  // Chunks either sum on their own or, if no wire is summed over, write to different places.
  const bool apart = size == bit(count);
  const size_t chunks = worth_threads(bit(count)) && (apart || size <= kMaxPrivateSums)
                            ? std::min(kMaxChunks, bit(count))
                            : 1;
  const size_t stride = apart || chunks == 1 ? 0 : size + 16;
  std::vector<double> partial(chunks * stride);
  double* sums = stride ? partial.data() : result;
  for_each_basis_state(bit(count), chunks, [&](size_t chunk, Mask x) {
    sums[chunk * stride + outcome(x)] += density.get(component, x, x).real();
  });
  for (size_t chunk = 0; stride && chunk < chunks; ++chunk) {
    for (Mask o = 0; o < size; ++o) result[o] += partial[chunk * stride + o];
  }
}

void measure(const Measurement& measurement) {
  const Layout& layout = measurement.state.layout();
  if (!measurement.costate && !measurement.results[0]) return;
  if (measurement.readout.kind == Kind::kExpectation && !layout.reg.mixed) {
    return measure_pauli_sum(measurement);
  }
  for (int element = 0; element < layout.elements; ++element) Reader(measurement, element).run();
}

int64_t result_size(const Register& reg, const Readout& readout) {
  switch (readout.kind) {
    case Kind::kProbabilities:
      return bit(readout.wires.size());
    case Kind::kDensity:
      return 2 * bit(2 * readout.wires.size());
    case Kind::kState:
      return 2 * bit(reg.wires);
    case Kind::kMean:
      return readout.size;
    default:
      return 1;
  }
}

}  // namespace ketjit
