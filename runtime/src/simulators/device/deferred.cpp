#include "simulators/device/deferred.hpp"

#include <algorithm>
#include <set>

#include "program/stretch.hpp"

namespace ketjit::runtime {
namespace {

constexpr int kZ = 3;

// Whether the operation commutes with measuring the wire.
bool keeps_bit(const Operation& operation, int wire) {
  const auto found = std::ranges::find(operation.wires, wire);
  if (found == operation.wires.end() || operation.gate == Operation::kProject) return true;
  const GateInfo& info = gate_table()[operation.gate];
  if (info.kind == GateKind::kPauli)
    return operation.digits[found - operation.wires.begin()] % kZ == 0;
  if (info.wires < 0) return info.kind == GateKind::kDiagonal;
  const size_t bit = size_t{1} << (operation.wires.end() - found - 1);
  for (size_t i = 0; i < info.matrix.size(); ++i) {
    if (((i ^ i >> info.wires) & bit) && info.matrix[i] != 0.0) return false;
  }
  return true;
}

// The bit that the wire ends with, if nothing but flips change it.
std::optional<int> final_bit(std::span<const Operation> later, int wire, int bit) {
  static const int pauli_x = gate_id("PauliX");
  for (const Operation& operation : later) {
    if (keeps_bit(operation, wire)) continue;
    if (operation.gate != pauli_x || !operation.controls.empty()) return std::nullopt;
    bit ^= 1;
  }
  return bit;
}

}  // namespace

std::optional<Conditions> defer_measurements(std::vector<Operation>& operations,
                                             std::span<const int> read, int wires) {
  Conditions conditions;
  if (!std::ranges::count(operations, Operation::kProject, &Operation::gate)) return conditions;
  std::set<int> used(read.begin(), read.end());
  for (const Operation& operation : operations) {
    used.insert(operation.wires.begin(), operation.wires.end());
    used.insert(operation.controls.begin(), operation.controls.end());
  }
  int spare = 0;
  for (size_t i = 0; i < operations.size(); ++i) {
    Operation& operation = operations[i];
    if (operation.gate != Operation::kProject) continue;
    const int wire = operation.wires[0], outcome = operation.digits[0];
    if (const auto bit = final_bit(std::span(operations).subspan(i + 1), wire, outcome)) {
      conditions[wire] = *bit;
      continue;
    }
    while (used.contains(spare)) ++spare;
    if (spare >= wires) return std::nullopt;
    operation = {};
    operation.gate = gate_id("CNOT");
    operation.wires = {wire, spare};
    conditions[spare++] = outcome;
  }
  std::erase_if(operations, [](const Operation& one) { return one.gate == Operation::kProject; });
  return conditions;
}

ConditionedWires::ConditionedWires(std::vector<int> wires, const Conditions& conditions)
    : all_(std::move(wires)), first_(all_.size()) {
  for (const auto& [wire, bit] : conditions) {
    bits_.emplace_back(std::ranges::find(all_, wire) - all_.begin(), bit);
    if (bits_.back().first == all_.size()) all_.push_back(wire);
  }
}

int64_t ConditionedWires::extend(int64_t index) const {
  index <<= all_.size() - first_;
  for (const auto& [position, bit] : bits_) {
    const size_t shift = all_.size() - 1 - position;
    if (position >= first_) index |= int64_t{bit} << shift;
    if ((index >> shift & 1) != bit) return -1;
  }
  return index;
}

bool ConditionedWires::admits(const double* bits) const {
  return std::ranges::all_of(bits_, [&](auto entry) { return bits[entry.first] == entry.second; });
}

void add_conditioned(WeightedWord word, const Conditions& conditions,
                     std::vector<WeightedWord>& words) {
  for (size_t i = word.wires.size(); i-- > 0;) {
    const auto found = conditions.find(word.wires[i]);
    if (found == conditions.end()) continue;
    if (word.letters[i] != kZ) return;
    if (found->second == 1) word.coefficient = -word.coefficient;
    word.wires.erase(word.wires.begin() + i);
    word.letters.erase(word.letters.begin() + i);
  }
  const size_t first = words.size();
  words.push_back(std::move(word));
  for (const auto& [wire, bit] : conditions) {
    for (size_t i = first, end = words.size(); i < end; ++i) {
      words[i].coefficient /= 2;
      WeightedWord with_z = words[i];
      if (bit == 1) with_z.coefficient = -with_z.coefficient;
      with_z.wires.push_back(wire);
      with_z.letters.push_back(kZ);
      words.push_back(std::move(with_z));
    }
  }
}

}  // namespace ketjit::runtime
