#include "device/request.hpp"

#include <cmath>

#include "support/memory.hpp"
#include "tape/circuit.hpp"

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

Request::Request(Program program, int64_t shots, uint64_t seed)
    : program_(std::move(program)), shots_(shots), seed_(seed) {
  angles_.reserve(program_.operations.size());
  for (const Operation& operation : program_.operations) {
    const bool is_rotation = has_angle(kind_of(operation));
    if (is_rotation) {
      if (!operation.merged) angles_.push_back(0);
      angles_.back() += (operation.inverted ? -1 : 1) * program_.values[operation.slot];
      if (operation.merged) continue;
    }
    const GateInfo* const info =
        operation.gate == Operation::kProject ? nullptr : &gate_table()[operation.gate];
    const int64_t reals = reals_of(operation);
    gates_.push_back({
        // The table's names are literals, so they end in a zero.
        .name = info ? info->name.data() : "MidMeasure",
        .inverted = operation.inverted && !is_rotation && !is_own_inverse(*info),
        .wire_count = count(operation.wires),
        .wires = operation.wires.data(),
        .letters = operation.digits.data(),
        .control_count = count(operation.controls),
        .controls = operation.controls.data(),
        .control_values = operation.control_values.data(),
        .parameter_count = reals,
        .parameters = is_rotation ? &angles_.back()
                      : reals > 0 ? &program_.values[operation.slot]
                                  : nullptr,
    });
  }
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
