// A plain simulator to compare with: one dense matrix at a time, on numbers with two directions.
#pragma once

#include <array>
#include <complex>
#include <vector>

#include "program/gates.hpp"
#include "simulators/dense/engine/engine.hpp"

namespace reference {

using namespace ketjit;
using Z = std::complex<double>;

// A value, its derivatives along two directions, and its mixed second derivative.
struct Dual {
  Z v{}, a{}, b{}, ab{};

  Dual operator+(const Dual& o) const { return {v + o.v, a + o.a, b + o.b, ab + o.ab}; }
  Dual operator*(Z s) const { return {v * s, a * s, b * s, ab * s}; }
  Dual operator*(const Dual& o) const {
    return {v * o.v, v * o.a + a * o.v, v * o.b + b * o.v, v * o.ab + a * o.b + b * o.a + ab * o.v};
  }
  void operator+=(const Dual& o) { *this = *this + o; }
  Dual conj() const { return {std::conj(v), std::conj(a), std::conj(b), std::conj(ab)}; }
  bool zero() const { return v == 0.0 && a == 0.0 && b == 0.0 && ab == 0.0; }
  double part(int c) const { return std::array{v, a, b, ab}[c].real(); }
};

using Duals = std::vector<Dual>;
constexpr Z kI(0, 1);

inline Dual exp(const Dual& x) { return Dual{1, x.a, x.b, x.ab + x.a * x.b} * std::exp(x.v); }

class NaiveSimulator {
 public:
  NaiveSimulator(const Register& reg, const Parameters& parameters)
      : n_(reg.wires), mixed_(reg.mixed), parameters_(parameters), state_(1u << total()) {
    state_[0] = {1};
  }

  void apply(const std::vector<Operation>& operations) {
    for (const Operation& op : operations) {
      if (op.gate != Operation::kProject && gate_table()[op.gate].kind == GateKind::kChannel) {
        std::vector<int> wires = op.wires;
        for (int wire : op.wires) wires.push_back(wire + n_);
        multiply(entries(op.slot, 1u << 2 * wires.size()), wires, op, 0);
        continue;
      }
      act(op, 0);
      if (mixed_) act(op, n_);
    }
  }

  Duals read(const Readout& readout) const {
    using Kind = Readout::Kind;
    const size_t size = size_t{1} << readout.wires.size();
    Duals out;
    const auto push_complex = [&](const Dual& z) { out.insert(out.end(), {z, z * -kI}); };
    if (readout.kind == Kind::kExpectation) {
      out.resize(1);
      for (const PauliTerm& term : readout.terms) {
        for (size_t x = 0; x < 1u << n_; ++x) {
          const auto [y, phase] = pauli(term.wires, term.letters, x, n_);
          out[0] += real(term.slot) * density(x, y) * phase;
        }
      }
    } else if (readout.kind == Kind::kSparse) {
      out.resize(1);
      for (size_t e = 0; e < readout.rows.size(); ++e) {
        out[0] += reduced(readout.wires, readout.columns[e], readout.rows[e]) *
                  entries(readout.slot + 2 * e, 1)[0].v;
      }
    } else if (readout.kind == Kind::kProbabilities) {
      out.resize(size);
      for (size_t x = 0; x < 1u << n_; ++x) out[extract(x, readout.wires, n_)] += density(x, x);
    } else if (readout.kind == Kind::kDensity) {
      for (size_t e = 0; e < size * size; ++e)
        push_complex(reduced(readout.wires, e / size, e % size));
    } else if (readout.kind == Kind::kState) {
      for (const Dual& amplitude : state_) push_complex(amplitude);
    } else {
      for (int64_t i = 0; i < readout.size; ++i)
        out.push_back(real(readout.slot + i) * reduced({}, 0, 0));
    }
    return out;
  }

 private:
  int total() const { return mixed_ ? 2 * n_ : n_; }

  Dual real(int64_t slot) const {
    const auto part = [&](int c) {
      return parameters_.components[c] ? parameters_.components[c][slot] : 0;
    };
    return {part(0), part(1), part(2), part(3)};
  }

  Duals entries(int64_t slot, size_t count) const {
    Duals out;
    for (size_t e = 0; e < count; ++e)
      out.push_back(real(slot + 2 * e) + real(slot + 2 * e + 1) * kI);
    return out;
  }

  static size_t extract(size_t x, const std::vector<int>& wires, int n) {
    size_t value = 0;
    for (int wire : wires) value = 2 * value + (x >> (n - 1 - wire) & 1);
    return value;
  }

  static size_t insert(size_t x, const std::vector<int>& wires, int n, size_t value) {
    for (size_t i = wires.size(); i--; value /= 2) {
      x = (x & ~(size_t{1} << (n - 1 - wires[i]))) | (value % 2) << (n - 1 - wires[i]);
    }
    return x;
  }

  // The word takes |x> to phase |y>.
  static std::pair<size_t, Z> pauli(const std::vector<int>& wires, const std::vector<int>& letters,
                                    size_t x, int n) {
    Z phase = 1;
    for (size_t i = 0; i < wires.size(); ++i) {
      const size_t mask = size_t{1} << (n - 1 - wires[i]);
      if (letters[i] == 2) phase *= x & mask ? -kI : kI;
      if (letters[i] == 3 && x & mask) phase = -phase;
      if (letters[i] == 1 || letters[i] == 2) x ^= mask;
    }
    return {x, phase};
  }

  Dual density(size_t row, size_t column) const {
    return mixed_ ? state_[row << n_ | column] : state_[row] * state_[column].conj();
  }

  Dual reduced(const std::vector<int>& wires, size_t row, size_t column) const {
    Dual sum;
    for (size_t x = 0; x < 1u << n_; ++x) {
      if (extract(x, wires, n_) == row) sum += density(x, insert(x, wires, n_, column));
    }
    return sum;
  }

  bool enabled(const Operation& op, size_t x, int shift) const {
    for (size_t i = 0; i < op.controls.size(); ++i) {
      if (int(x >> (total() - 1 - op.controls[i] - shift) & 1) != op.control_values[i])
        return false;
    }
    return true;
  }

  void multiply(const Duals& matrix, const std::vector<int>& wires, const Operation& op,
                int shift) {
    const size_t size = size_t{1} << wires.size();
    Duals next(state_.size());
    for (size_t x = 0; x < state_.size(); ++x) {
      if (!enabled(op, x, shift)) {
        next[x] = state_[x];
        continue;
      }
      const size_t i = extract(x, wires, total());
      for (size_t j = 0; j < size; ++j) {
        const Dual& entry = op.inverted ? matrix[j * size + i] : matrix[i * size + j];
        if (entry.zero()) continue;
        next[x] += (op.inverted != (shift > 0) ? entry.conj() : entry) *
                   state_[insert(x, wires, total(), j)];
      }
    }
    state_ = next;
  }

  void rotate_pauli(const Operation& op, const std::vector<int>& wires, int shift) {
    const Dual angle = real(op.slot) * (op.scale * (op.inverted ? -0.5 : 0.5));
    const Dual up = exp(angle * kI), down = exp(angle * -kI);
    const Dual cosine = (up + down) * 0.5, minus_i_sine = (down + up * -1.0) * 0.5;
    Duals next(state_.size());
    for (size_t x = 0; x < state_.size(); ++x) {
      if (!enabled(op, x, shift)) {
        next[x] = state_[x];
        continue;
      }
      const auto [y, phase] = pauli(wires, op.digits, x, total());
      next[x] += cosine * state_[x];
      next[y] += (shift ? (minus_i_sine * phase).conj() : minus_i_sine * phase) * state_[x];
    }
    state_ = next;
  }

  // A shift of n acts on the columns of a density matrix.
  void act(const Operation& op, int shift) {
    std::vector<int> wires = op.wires;
    for (int& wire : wires) wire += shift;
    if (op.gate == Operation::kProject) {
      return multiply({{1.0 - op.digits[0]}, {}, {}, {1.0 * op.digits[0]}}, wires, op, shift);
    }
    const GateInfo& gate = gate_table()[op.gate];
    if (gate.kind == GateKind::kPauli) return rotate_pauli(op, wires, shift);
    const size_t size = size_t{1} << wires.size();
    Duals matrix =
        gate.kind == GateKind::kMatrix ? entries(op.slot, size * size) : Duals(size * size);
    for (size_t e = 0; e < size * size; ++e) {
      if (gate.kind == GateKind::kFixed) matrix[e] = {gate.matrix[e]};
      for (const Eigenspace& space : gate.eigenspaces) {
        matrix[e] += exp(real(op.slot) * (kI * (op.scale * space.eigenvalue))) * space.projector[e];
      }
    }
    for (size_t i = 0; i < size; ++i) {
      if (gate.kind == GateKind::kDiagonal) matrix[i * size + i] = entries(op.slot + 2 * i, 1)[0];
      if (gate.kind == GateKind::kPrepare) matrix[i * size] = entries(op.slot + 2 * i, 1)[0];
    }
    multiply(matrix, wires, op, shift);
  }

  int n_;
  bool mixed_;
  Parameters parameters_;
  Duals state_;
};

}  // namespace reference
