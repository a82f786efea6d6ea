// A checked stretch of a circuit, which ends in a measurement or in readouts.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "program/gates.hpp"
#include "program/operation.hpp"

namespace ketjit::runtime {

struct Measurement {
  int wire = 0;
  bool reset = false;
  int postselect = -1;
  std::string site;
  std::vector<bool> touched;  // The wires that may have left |0> before it.
};

// Structure only: the numbers are in a `Values`.
struct Stretch {
  // A gate that reads complex entries or strengths, from `slot` on. Only these can fail once they
  // have been recorded.
  struct Entries {
    int gate = 0;
    int64_t slot = 0, size = 0;
    std::string site;
  };

  // The measurement before it, if any. So many of its first operations bring about that outcome.
  std::shared_ptr<const Measurement> after;
  size_t opening = 0;

  std::vector<Operation> operations;
  std::vector<Entries> entries;
  std::shared_ptr<const Measurement> measurement;
  std::vector<Readout> readouts;
  std::vector<int64_t> result_sizes;
  std::vector<std::string> readout_sites;
  std::vector<size_t> snapshots;  // How many operations come before each.
};

inline GateKind kind_of(const Operation& operation) {
  return operation.gate == Operation::kProject ? GateKind::kFixed
                                               : gate_table()[operation.gate].kind;
}

inline bool has_angle(GateKind kind) {
  return kind == GateKind::kRotation || kind == GateKind::kPauli || kind == GateKind::kExcitation ||
         kind == GateKind::kHopping;
}

inline bool is_samples(const Readout& readout) {
  return readout.kind == Readout::Kind::kSamples || readout.kind == Readout::Kind::kValueSamples;
}

inline bool has_early_readouts(const Stretch& stretch) {
  return std::ranges::any_of(stretch.readouts, &Readout::later);
}

// The size of a result, or of one row of samples.
inline int64_t width_of(const Readout& readout, int wires) {
  switch (readout.kind) {
    case Readout::Kind::kProbabilities:
      return int64_t{1} << readout.wires.size();
    case Readout::Kind::kDensity:
      return int64_t{2} << 2 * readout.wires.size();
    case Readout::Kind::kState:
      return int64_t{2} << wires;
    case Readout::Kind::kSamples:
      return std::ssize(readout.wires);
    case Readout::Kind::kMean:
    case Readout::Kind::kValueSamples:
      return readout.size;
    default:
      return 1;
  }
}

// How many slots a gate reads from its `slot` on, or more than any bank has.
inline int64_t reals_of(const GateInfo& info, size_t wires) {
  const GateKind kind = info.kind;
  if (has_angle(kind)) return 1;
  if (kind == GateKind::kFixed || kind == GateKind::kBasis || info.strengths > 0) return 0;
  const size_t bits = wires * (kind == GateKind::kChannel ? 4 : kind == GateKind::kMatrix ? 2 : 1);
  return int64_t{2} << std::min<size_t>(bits, 60);
}

inline int64_t reals_of(const Operation& operation) {
  if (operation.gate == Operation::kProject) return 0;
  const GateInfo& info = gate_table()[operation.gate];
  if (info.kind != GateKind::kEvolution) return reals_of(info, operation.wires.size());
  return info.polynomials * (std::ssize(operation.digits) / std::ssize(operation.wires));
}

// The first slot that a gate with entries or strengths reads.
inline int64_t first_slot_of(const Operation& operation) {
  return operation.strengths.empty() ? operation.slot : operation.strengths[0];
}

// Appends operations whose slots come after so many others.
inline void append_moved(std::span<const Operation> operations, int64_t slots,
                         std::vector<Operation>& all) {
  for (const Operation& operation : operations) {
    Operation& copy = all.emplace_back(operation);
    if (reals_of(copy) > 0) copy.slot += slots;
    for (int64_t& slot : copy.strengths) slot += slots;
  }
}

}  // namespace ketjit::runtime
