// Seeded random circuits, with the patterns that the planner treats specially.
#pragma once

#include <algorithm>
#include <complex>
#include <numeric>
#include <random>
#include <vector>

#include "program/gates.hpp"
#include "simulators/dense/engine/engine.hpp"

namespace reference {

using namespace ketjit;

class RandomCircuit {
 public:
  Register reg;
  std::vector<Operation> operations;
  std::vector<Readout> readouts;
  std::vector<double> values;
  std::vector<bool> constant;  // Slots that can have no derivative.

  RandomCircuit(unsigned seed, Register reg) : reg(reg), random_(seed), unitary_(below(2)) {
    if (below(3)) add_layer();
    for (int left = below(24); left--;) add_pattern();
    for (int left = 1 + below(3); left--;) add_readout();
  }

  int below(int limit) { return int(random_() % limit); }
  double uniform() { return double(random_()) / 2147483648.0 - 1; }

  std::vector<double> uniforms(size_t count) {
    std::vector<double> out(count);
    for (double& x : out) x = uniform();
    return out;
  }

  // Often zero in places, since the engine skips tangents that are.
  std::vector<double> direction() {
    std::vector<double> out = uniforms(values.size());
    const bool sparse = below(2);
    for (size_t i = 0; i < out.size(); ++i) out[i] *= !constant[i] && !(sparse && below(4));
    return out;
  }

 private:
  using Z = std::complex<double>;

  std::vector<int> some_wires(int count) {
    std::vector<int> all(reg.wires);
    std::iota(all.begin(), all.end(), 0);
    for (int i = 0; i < count; ++i) std::swap(all[i], all[i + below(reg.wires - i)]);
    all.resize(count);
    return all;
  }

  int up_to(int limit) { return 1 + below(std::min(limit, reg.wires)); }

  int64_t add_slots(const std::vector<double>& reals, bool is_constant = false) {
    values.insert(values.end(), reals.begin(), reals.end());
    constant.resize(values.size(), is_constant);
    return values.size() - reals.size();
  }

  int64_t add_entries(const std::vector<Z>& entries) {
    const auto* reals = reinterpret_cast<const double*>(entries.data());
    return add_slots({reals, reals + 2 * entries.size()});
  }

  int64_t add_angle() {
    if (last_angle_ >= 0 && !below(8)) return last_angle_;
    const double scale = below(12) ? 7 : below(2) ? 0 : 3e7;
    return last_angle_ = add_slots({scale * uniform()});
  }

  // A reflection with phases, or else any matrix, perhaps a singular one.
  std::vector<Z> matrix(size_t size, bool unitary) {
    std::vector<Z> out(size * size), v(size);
    double length = 0;
    for (Z& z : v) length += norm(z = Z(uniform(), uniform()));
    for (size_t i = 0; i < size; ++i) {
      const Z phase = unitary || below(6) ? std::polar(1.0, 3 * uniform()) : 0;
      for (size_t j = 0; j < size; ++j) {
        out[i * size + j] = phase * (double(i == j) - 2.0 * v[i] * conj(v[j]) / length);
        if (!unitary) out[i * size + j] *= 1 + 0.5 * uniform();
      }
    }
    return out;
  }

  void add(std::string_view name, std::vector<int> wires) { add(gate_id(name), std::move(wires)); }

  void add(int gate, std::vector<int> wires) {
    Operation op{.gate = gate,
                 .inverted = !below(4),
                 .wires = std::move(wires),
                 .digits = {},
                 .controls = {},
                 .control_values = {}};
    const size_t size = size_t{1} << op.wires.size();
    const bool unitary = unitary_ || below(2);
    std::vector<Z> entries(size);
    switch (gate_table()[gate].kind) {
      case GateKind::kPauli:
        for (size_t i = 0; i < op.wires.size(); ++i) {
          op.digits.push_back(gate == gate_id("MultiRZ") ? 3 : below(4));
        }
        [[fallthrough]];
      case GateKind::kRotation:
        op.slot = add_angle();
        op.scale = below(4) ? 1 : 2 * uniform();
        break;
      case GateKind::kMatrix:
        op.slot = add_entries(matrix(size, unitary));
        break;
      case GateKind::kChannel:
        op.inverted = false;
        op.slot = add_entries(matrix(size * size, false));
        break;
      case GateKind::kDiagonal:
        for (Z& z : entries) z = std::polar(unitary ? 1 : below(4) * 0.5, 3 * uniform());
        op.slot = add_entries(entries);
        break;
      case GateKind::kPrepare:
        for (Z& z : entries) z = Z(uniform(), uniform()) * std::sqrt(2.0 / size);
        op.slot = add_entries(entries);
        break;
      default:
        break;
    }
    operations.push_back(op);
  }

  void add_controls() {
    Operation& op = operations.back();
    for (int wire : some_wires(up_to(below(4) ? 2 : 99))) {
      if (std::ranges::count(op.wires, wire)) continue;
      op.controls.push_back(wire);
      op.control_values.push_back(below(2));
    }
  }

  // Any fixed gate or rotation on some of these wires.
  void add_table_gate(std::vector<int> wires) {
    int gate;
    do {
      gate = below(gate_table().size());
    } while (gate_table()[gate].wires < 0 || gate_table()[gate].wires > int(wires.size()) ||
             gate_table()[gate].kind == GateKind::kChannel);
    if (below(2)) std::ranges::reverse(wires);
    wires.resize(gate_table()[gate].wires);
    add(gate, wires);
  }

  void add_layer() {
    for (int wire = 0; wire < reg.wires; ++wire) {
      for (int left = up_to(3); left--;) add(std::array{"RX", "RY", "RZ"}[below(3)], {wire});
    }
    const char* name = std::array{"CNOT", "CZ", "IsingZZ", "SWAP"}[below(4)];
    const std::vector<int> ring = some_wires(reg.wires);
    for (int i = 0; reg.wires > 1 && i < reg.wires; ++i)
      add(name, {ring[i], ring[(i + 1) % reg.wires]});
  }

  void add_conjugated_diagonal() {
    const std::vector<int> wires = some_wires(up_to(4));
    const size_t first = operations.size();
    for (size_t i = 0; i + 1 < wires.size(); ++i)
      add(below(4) ? "CNOT" : "SWAP", {wires[i], wires[i + 1]});
    if (!below(3)) add("PauliX", {wires.back()});
    const size_t end = operations.size();
    add(below(2) ? "RZ" : "PhaseShift", {wires.back()});
    if (!below(3)) add("DiagonalQubitUnitary", some_wires(up_to(3)));
    if (!below(4)) add_table_gate(some_wires(up_to(2)));
    for (size_t i = end; i-- > first;) operations.push_back(operations[i]);
  }

  void add_pattern() {
    const int widest = reg.mixed ? 3 : reg.wires <= 9 ? 6 : 4;
    switch (below(unitary_ ? 12 : 16)) {
      case 0:
        if (!below(2)) add_layer();
        return;
      case 1:
        return add_conjugated_diagonal();
      case 2: {
        const std::vector<int> pair = some_wires(std::min(reg.wires, 2));
        for (int left = below(10); left--;) add_table_gate(pair);
        return;
      }
      case 3:
        add(std::array{"RX", "RY", "RZ"}[below(3)], some_wires(1));
        add_controls();
        for (int left = 1 + below(2); left--;) {
          Operation op = operations.back();
          op.merged = below(2);
          if (!op.merged) op.gate = gate_id(std::array{"RX", "RY", "RZ"}[below(3)]);
          op.inverted = below(2);
          op.scale = below(2) ? 1 : 2 * uniform();
          op.slot = add_angle();
          operations.push_back(op);
        }
        return;
      case 4:
        add(below(4) ? "PauliRot" : "MultiRZ", some_wires(up_to(below(2) ? 3 : 99)));
        break;
      case 5:
        add("QubitUnitary", some_wires(up_to(below(2) ? 2 : widest)));
        break;
      case 6:
        add("DiagonalQubitUnitary", some_wires(up_to(below(2) ? 2 : 9)));
        break;
      case 12:
        operations.push_back({.gate = Operation::kProject,
                              .wires = some_wires(1),
                              .digits = {below(2)},
                              .controls = {},
                              .control_values = {}});
        return add("RY", operations.back().wires);
      case 13:
        if (below(2)) return;
        add("StatePrep", some_wires(up_to(5)));
        break;
      case 14:
      case 15:
        if (reg.mixed) add("QubitChannel", some_wires(up_to(below(8) ? 2 : 3)));
        return;
      default:
        add_table_gate(some_wires(std::min(reg.wires, 4)));
    }
    if (!below(3)) add_controls();
  }

  void add_readout() {
    using Kind = Readout::Kind;
    Readout& readout = readouts.emplace_back();
    readout.kind = below(3) ? Kind(below(6)) : Kind::kExpectation;
    if (readout.kind == Kind::kState && reg.mixed) readout.kind = Kind::kProbabilities;
    if (readout.kind == Kind::kExpectation) {
      const bool diagonal = !below(4);
      for (int left = below(16); left--;) {
        PauliTerm& term = readout.terms.emplace_back();
        term.slot = add_slots({uniform()});
        term.wires = some_wires(up_to(below(3) ? 3 : 99) - !below(6));
        for (size_t i = 0; i < term.wires.size(); ++i)
          term.letters.push_back(diagonal ? 3 : 1 + below(3));
      }
    } else if (readout.kind == Kind::kMean) {
      readout.size = 1 + below(3);
      readout.slot = add_slots(uniforms(readout.size));
    } else if (readout.kind != Kind::kState) {
      readout.wires = some_wires(up_to(readout.kind == Kind::kProbabilities ? 99 : 2));
    }
    if (readout.kind != Kind::kSparse) return;
    readout.slot = values.size();
    for (int left = below(4); left--;) {
      const int row = below(1 << readout.wires.size()), column = below(1 << readout.wires.size());
      const double re = uniform(), im = uniform();
      readout.rows.insert(readout.rows.end(), {row, column});
      readout.columns.insert(readout.columns.end(), {column, row});
      add_slots({re, im, re, -im}, true);
    }
  }

  std::mt19937 random_;
  bool unitary_;
  int64_t last_angle_ = -1;
};

}  // namespace reference
