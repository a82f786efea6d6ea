#include "simulators/device/request.hpp"

#include <cmath>

#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

int32_t count(const std::vector<int>& list) { return static_cast<int32_t>(list.size()); }

bool is_own_inverse(const GateInfo& info) {
  if (info.kind != GateKind::kFixed) return false;
  const size_t size = size_t{1} << info.wires;
  for (size_t i = 0; i < info.matrix.size(); ++i) {
    if (std::abs(info.matrix[i] - conj(info.matrix[i % size * size + i / size])) > 1e-12) {
      return false;
    }
  }
  return true;
}

}  // namespace

Request::Request(FlatCircuit circuit, int64_t shots, uint64_t seed)
    : circuit_(std::move(circuit)), shots_(shots), seed_(seed) {
  // The gates point into these two, which therefore must not move.
  size_t numbers = circuit_.operations.size();
  for (const Operation& operation : circuit_.operations) numbers += operation.strengths.size();
  numbers_.reserve(numbers);
  outcomes_.reserve(circuit_.measurements.size());

  const std::vector<double>& values = circuit_.values;
  for (const Operation& operation : circuit_.operations) {
    if (operation.gate == Operation::kProject) {
      gates_.push_back(measured(operation));
      continue;
    }
    const GateInfo& info = gate_table()[operation.gate];
    const bool is_rotation = has_angle(info.kind);
    if (is_rotation) {
      if (!operation.merged) numbers_.push_back(0);
      numbers_.back() += (operation.inverted ? -1 : 1) * operation.scale * values[operation.slot];
      if (operation.merged) continue;
    }
    for (const int64_t slot : operation.strengths) numbers_.push_back(values[slot]);
    const int64_t own = is_rotation + info.strengths, entries = reals_of(operation);
    gates_.push_back({
        // The table's names are literals, so they end in a zero.
        .name = info.name.data(),
        .inverted = operation.inverted && !is_rotation && !is_own_inverse(info),
        .wire_count = count(operation.wires),
        .wires = operation.wires.data(),
        .letters = operation.digits.data(),
        .control_count = count(operation.controls),
        .controls = operation.controls.data(),
        .control_values = operation.control_values.data(),
        .parameter_count = own > 0 ? own : entries,
        .parameters = own > 0       ? &numbers_.end()[-own]
                      : entries > 0 ? &values[operation.slot]
                                    : nullptr,
    });
  }
}

// The released header has no measurements. Only ketjit's own devices that see get them, in the form
// that ketjit_runtime/circuits.py reads.
KetjitGate Request::measured(const Operation& projection) {
  const Measurement& measurement = *circuit_.measurements.at(outcomes_.size());
  outcomes_.push_back({projection.digits[0], measurement.reset, measurement.postselect});
  KetjitGate gate{};
  gate.name = "MidMeasure";
  gate.wire_count = 1;
  gate.wires = projection.wires.data();
  gate.letters = outcomes_.back().data();
  return gate;
}

const std::vector<double>& Request::add(KetjitReadoutKind kind, Storage& storage, double size) {
  require_memory(size * sizeof(double), "A device's result");
  storage.result.resize(static_cast<size_t>(size));
  readouts_.push_back({kind, count(storage.wires), storage.wires.data(), std::ssize(storage.terms),
                       storage.terms.data(), std::ssize(storage.result), storage.result.data()});
  return storage.result;
}

const std::vector<double>& Request::read(KetjitReadoutKind kind, std::vector<int> wires) {
  Storage& storage = storage_.emplace_back();
  storage.wires = std::move(wires);
  const int bits = count(storage.wires);
  const double size = kind == KETJIT_SAMPLES         ? static_cast<double>(shots_) * bits
                      : kind == KETJIT_PROBABILITIES ? std::ldexp(1, bits)
                      : kind == KETJIT_STATE         ? std::ldexp(2, bits)
                                                     : std::ldexp(2, 2 * bits);
  return add(kind, storage, size);
}

const std::vector<double>& Request::expect(std::vector<WeightedWord> words) {
  Storage& storage = storage_.emplace_back();
  storage.words = std::move(words);
  for (const WeightedWord& word : storage.words) {
    storage.terms.push_back(
        {word.coefficient, count(word.wires), word.wires.data(), word.letters.data()});
  }
  return add(KETJIT_EXPECTATION, storage, 1);
}

KetjitCircuit Request::circuit() const {
  return {std::ssize(gates_), gates_.data(), std::ssize(readouts_),
          readouts_.data(),   shots_,        seed_};
}

}  // namespace ketjit::runtime
