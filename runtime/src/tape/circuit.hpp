// A checked stretch of a circuit, which ends in a measurement or in readouts.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/circuit.hpp"
#include "engine/gates.hpp"

namespace ketjit::runtime {

struct Measurement {
  int wire = 0;
  bool reset = false;
  int postselect = -1;
  std::string site;
  std::vector<bool> touched;  // The wires that may have left |0> before it.
};

// Structure only: the numbers are in a `Values`.
struct Circuit {
  // An operation that reads complex entries. Only these can fail once they have been recorded.
  struct Entries {
    int gate = 0;
    int64_t slot = 0, size = 0;
    std::string site;
  };

  std::vector<Operation> operations;
  std::vector<Entries> entries;
  std::shared_ptr<const Measurement> measurement;
  std::vector<Readout> readouts;
  std::vector<int64_t> result_sizes;
  std::vector<std::string> readout_sites;
};

inline GateKind kind_of(const Operation& operation) {
  return operation.gate == Operation::kProject ? GateKind::kFixed
                                               : gate_table()[operation.gate].kind;
}

inline bool has_angle(GateKind kind) {
  return kind == GateKind::kRotation || kind == GateKind::kPauli;
}

inline bool is_samples(const Readout& readout) {
  return readout.kind == Readout::Kind::kSamples || readout.kind == Readout::Kind::kValueSamples;
}

// How many slots a gate reads, or more than any bank has.
inline int64_t reals_of(GateKind kind, size_t wires) {
  const size_t bits = kind == GateKind::kChannel                                  ? 4 * wires
                      : kind == GateKind::kMatrix                                 ? 2 * wires
                      : kind == GateKind::kDiagonal || kind == GateKind::kPrepare ? wires
                                                                                  : 0;
  if (has_angle(kind)) return 1;
  if (kind == GateKind::kFixed || kind == GateKind::kBasis) return 0;
  return int64_t{2} << std::min<size_t>(bits, 60);
}

inline int64_t reals_of(const Operation& operation) {
  return reals_of(kind_of(operation), operation.wires.size());
}

}  // namespace ketjit::runtime
