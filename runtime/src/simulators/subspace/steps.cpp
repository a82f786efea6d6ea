#include "simulators/subspace/steps.hpp"

#include <algorithm>
#include <complex>

#include "contract.hpp"
#include "program/stretch.hpp"
#include "support/error.hpp"

namespace ketjit::runtime::subspace {
namespace {

using Complex = std::complex<double>;

bool is_zero(Complex z) { return std::abs(z) < 1e-15; }

[[noreturn]] void refuse(const Operation& operation) {
  fail(gate_table()[operation.gate].name, " leaves the sector, so 'subspace' cannot run it.");
}

// One operation, with those that are merged into it.
class Splitter {
 public:
  Splitter(std::span<const Operation> merged, Steps& out)
      : merged_(merged), op_(merged.front()), wires_(all_of(op_.wires)), out_(out) {
    for (size_t i = 0; i < op_.controls.size(); ++i) {
      controls_.mask |= only(op_.controls[i]);
      controls_.value |= op_.control_values[i] ? only(op_.controls[i]) : 0;
    }
  }

  void run() {
    if (op_.gate == Operation::kProject) {
      add(Step::kMix, between(!op_.digits[0], !op_.digits[0])).is_lossy = true;
      return;
    }
    switch (const GateInfo& info = gate_table()[op_.gate]; info.kind) {
      case GateKind::kFixed:
      case GateKind::kRotation:
        return add_table_row(info);
      case GateKind::kPauli:
        if (with_digit(1) | with_digit(2)) refuse(op_);
        return rotate(Step::kPhase, {controls_.mask, controls_.value, 0, with_digit(3)}, -0.5);
      case GateKind::kExcitation:
        return add_ladders(Step::kTurn, 0.5);
      case GateKind::kHopping:
        return add_ladders(Step::kCross, -0.5);
      case GateKind::kMatrix:
      case GateKind::kDiagonal:
        return add_entries(info.kind == GateKind::kDiagonal);
      case GateKind::kEvolution:
        if (info.polynomials > 1) refuse(op_);
        return add_evolution();
      default:
        refuse(op_);
    }
  }

 private:
  Wires with_digit(int digit) const {
    Wires found = 0;
    for (size_t i = 0; i < op_.wires.size(); ++i) {
      found |= op_.digits[i] == digit ? only(op_.wires[i]) : 0;
    }
    return found;
  }

  Transition between(uint64_t from, uint64_t to) const {
    return {controls_.mask | wires_, controls_.value | spread(from, op_.wires),
            spread(from ^ to, op_.wires)};
  }

  Step& add(Step::Kind kind, const Transition& transition) {
    out_.is_complex |= kind == Step::kCross || kind == Step::kPhase;
    return out_.steps.emplace_back(Step{kind, {transition}});
  }

  void rotate(Step::Kind kind, const Transition& transition, double rate) {
    Step& step = add(kind, transition);
    for (const Operation& op : merged_) {
      step.summands.push_back({op.slot, (op.inverted ? -rate : rate) * op.scale});
    }
  }

  void add_ladders(Step::Kind kind, double rate) {
    const Wires lowered = with_digit(kLower), flip = lowered | with_digit(kRaise);
    if (!flip) return;
    rotate(kind, {controls_.mask | flip, controls_.value | lowered, flip, with_digit(kSign)}, rate);
  }

  // The rows that keep the number of ones join each level to one other at most.
  void add_table_row(const GateInfo& info) {
    const size_t size = size_t{1} << info.wires;
    const bool is_fixed = info.kind == GateKind::kFixed;
    const auto entry = [&](size_t row, size_t column) {
      const bool inverts = is_fixed && op_.inverted;
      return inverts ? conj(info.matrix[column * size + row]) : info.matrix[row * size + column];
    };
    bool by_parity = !is_fixed;
    for (size_t e = 0; e < size * size; ++e) {
      const size_t row = e / size, column = e % size;
      if (std::popcount(row) != std::popcount(column) && !is_zero(entry(row, column))) refuse(op_);
      by_parity &= is_zero(entry(row, column) - entry(0, 0) * (row != column ? 0.0
                                                               : is_odd(row) ? -1.0
                                                                             : 1.0));
    }
    if (by_parity) {
      const Wires sign = info.wires > 0 ? wires_ : 0;
      return rotate(Step::kPhase, {controls_.mask, controls_.value, 0, sign}, entry(0, 0).real());
    }
    // Two joined levels have the same diagonal entry, so a generator's diagonal commutes with it.
    for (size_t level = 0; !is_fixed && level < size; ++level) {
      const double rate = entry(level, level).real();
      if (!is_zero(rate)) rotate(Step::kPhase, between(level, level), rate);
    }
    for (size_t from = 0; from < size; ++from) {
      size_t to = from;
      for (size_t other = 0; other < size; ++other) {
        if (other != from && !is_zero(entry(other, from))) to = other;
      }
      const Complex stay = entry(from, from), forth = entry(to, from);
      if (is_fixed) {
        if (to >= from) add_fixed(between(from, to), stay, entry(from, to), forth, entry(to, to));
        continue;
      }
      if (to <= from) continue;
      const bool is_real = is_zero(forth.imag());
      rotate(is_real ? Step::kCross : Step::kTurn, between(from, to),
             is_real ? forth.real() : -forth.imag());
    }
  }

  void add_fixed(const Transition& transition, Complex a, Complex b, Complex c, Complex d) {
    if (!transition.flip) {
      if (is_zero(a - 1.0)) return;
      b = c = 0;
    }
    if (is_zero(a.imag()) && is_zero(c.imag())) {
      add(Step::kMix, transition).mixing = {a.real(), b.real(), c.real(), d.real()};
    } else if (transition.flip) {
      add(Step::kCross, transition).offset = std::atan2(c.imag(), a.real());
    } else {
      add(Step::kPhase, transition).offset = arg(a);
    }
  }

  // The compiler has seen to it that the sum of the words keeps the sector.
  void add_evolution() {
    Step& step = add(Step::kEvolution, controls_);
    for (size_t k = 0; k < op_.digits.size(); ++k) {
      const size_t place = k % op_.wires.size();
      if (place == 0) {
        const int64_t slot = op_.slot + std::ssize(step.terms);
        step.terms.push_back({slot, {}, {}});
        step.summands.push_back({slot, op_.inverted ? -1.0 : 1.0});
      }
      if (op_.digits[k] == 0) continue;
      step.terms.back().wires.push_back(op_.wires[place]);
      step.terms.back().letters.push_back(op_.digits[k]);
    }
    out_.blends.push_back(wires_);
    out_.is_complex = true;
  }

  // The compiler has seen to it that the entries which leave the sector are zero.
  void add_entries(bool is_diagonal) {
    if (std::ssize(op_.wires) > kMostSectorMatrixWires << is_diagonal) refuse(op_);
    const size_t size = size_t{1} << op_.wires.size();
    Step& step = out_.steps.emplace_back(Step{Step::kEntries, {}});
    for (size_t e = 0; e < (is_diagonal ? size : size * size); ++e) {
      const size_t column = e % size, row = is_diagonal ? column : e / size;
      if (std::popcount(row) != std::popcount(column)) continue;
      step.transitions.push_back(op_.inverted ? between(row, column) : between(column, row));
      step.summands.push_back({op_.slot + 2 * int64_t(e), op_.inverted ? -1.0 : 1.0});
    }
    if (!is_diagonal) out_.blends.push_back(wires_);
    out_.is_complex = true;
  }

  std::span<const Operation> merged_;
  const Operation& op_;
  Wires wires_;
  Transition controls_;
  Steps& out_;
};

}  // namespace

Steps::Steps(std::span<const Operation> operations) {
  static const int pauli_x = gate_id("PauliX"), hadamard = gate_id("Hadamard");
  for (size_t first = 0, end; first < operations.size(); first = end) {
    for (end = first + 1; end < operations.size() && operations[end].merged;) ++end;
    const Operation& operation = operations[first];
    const Wires wires = all_of(operation.wires) | all_of(operation.controls);
    const bool is_plain = operation.controls.empty();
    if (wires & hadamards) fail("A Hadamard gate leaves the sector, so 'subspace' cannot run it.");
    if (operation.gate == hadamard && is_plain) {
      hadamards |= wires;
    } else if (operation.gate == pauli_x && is_plain && !(wires & touched)) {
      flips ^= wires;
    } else if (kind_of(operation) == GateKind::kPrepare && !preparation) {
      preparation = operation;
      blends.push_back(wires);
      touched |= wires;
      is_complex = true;
    } else {
      const size_t before = steps.size();
      Splitter(operations.subspan(first, end - first), *this).run();
      if (steps.size() > before) touched |= wires;
    }
  }
}

}  // namespace ketjit::runtime::subspace
