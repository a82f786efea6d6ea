#include "simulators/dense/engine/readouts.hpp"

#include <algorithm>
#include <stdexcept>

#include "simulators/dense/engine/marginal.hpp"
#include "simulators/dense/engine/threads.hpp"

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

// The entries of one element's density matrix, whether it is stored or is that of a state vector.
class Density {
 public:
  Density(const Tangents& state, int element)
      : mixed_(state.layout().reg.mixed),
        count_(state.count()),
        parts_{state.amplitudes(0, element), state.amplitudes(1, element),
               state.amplitudes(2, element), state.amplitudes(3, element)} {}

  Complex get(int component, Mask row, Mask column) const {
    if (mixed_) return parts_[component].get(density_index(row, column));
    if (component == 0) return times(parts_[0].get(row), conj(parts_[0].get(column)));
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
      if (source == 0) parts_[component].add(density_index(row, column), weight);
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
  bool mixed_;
  int count_;
  std::array<Amplitudes, kMaxComponents> parts_;
};

using Jet = std::array<double, kMaxComponents>;

// Adds slot * value to a result, and the slot's gradient. Adds the value's cotangent to `weight`.
void scale_by_slot(const ReadoutTask& m, int element, int64_t slot, const Jet& value,
                   int64_t output, Jet& weight) {
  for_each_split(m.state.count() - 1, [&](int a, int b) {
    if (m.results[element])
      m.results[element][output] += m.slots.real(a + element, slot) * value[b];
  });
  for (int c = 0; m.costate && c < m.state.count(); ++c) {
    const double cotangent = m.cotangents[element][output];
    if (double* gradient = m.slots.gradients[c + element]) gradient[slot] += cotangent * value[c];
    weight[c] += cotangent * m.slots.real(c + element, slot);
  }
}

void measure_probabilities(const ReadoutTask& m) {
  const Marginal marginal(m.state, m.readout.wires);
  if (m.results[0]) {
    for_each_split(m.state.count() - 1, [&](int a, int b) { marginal.add(a, b, m.results); });
  }
  for (int c = 0; m.costate && c < m.state.count(); ++c) {
    marginal.pull(m.cotangents, c, *m.costate, c);
  }
}

void measure_mean(const ReadoutTask& m) {
  const Marginal marginal(m.state, {});
  std::array<Jet, kMaxLanes> norms{}, weights{};
  const auto column = [](std::array<Jet, kMaxLanes>& jets, int c) {
    std::array<double*, kMaxLanes> pointers;
    for (int e = 0; e < kMaxLanes; ++e) pointers[e] = &jets[e][c];
    return pointers;
  };
  for (int c = 0; c < m.state.count(); ++c) {
    for_each_split(c, [&](int a, int b) { marginal.add(a, b, column(norms, c)); });
  }
  for (int e = 0; e < m.state.layout().elements; ++e) {
    for (int64_t i = 0; i < m.readout.size; ++i) {
      scale_by_slot(m, e, m.readout.slot + i, norms[e], i, weights[e]);
    }
  }
  for (int c = 0; m.costate && c < m.state.count(); ++c) {
    for_each_split(c, [&](int a, int b) { marginal.pull(column(weights, a), b, *m.costate, c); });
  }
}

// One readout of one element, an entry of the density matrix at a time.
class Reader {
 public:
  Reader(const ReadoutTask& m, int element)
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
      case Kind::kDensity:
        return density();
      case Kind::kState:
        return amplitudes();
      default:
        throw std::invalid_argument("Samples are not a readout of the simulator.");
    }
  }

 private:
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
    scale_by_slot(m_, element_, term.slot, value, 0, weight);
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
    for (Mask x = 0; x < bit(wires_); ++x) {
      if (x % kPollEvery == 0) poll();
      if (result_) reinterpret_cast<Complex*>(result_)[x] += state.get(x);
      if (cotangent_) costate.add(x, {cotangent_[2 * x], cotangent_[2 * x + 1]});
    }
  }

  const ReadoutTask& m_;
  int element_, wires_, last_;
  Density state_, costate_;
  double* result_;
  const double* cotangent_;
};

}  // namespace

void measure(const ReadoutTask& task) {
  const Layout& layout = task.state.layout();
  if (!task.costate && !task.results[0]) return;
  if (task.readout.kind == Kind::kExpectation && !layout.reg.mixed) {
    return measure_pauli_sum(task);
  }
  if (task.readout.kind == Kind::kProbabilities) return measure_probabilities(task);
  if (task.readout.kind == Kind::kMean) return measure_mean(task);
  for (int element = 0; element < layout.elements; ++element) Reader(task, element).run();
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
