// The gate table. The build generates its rows from mlir/ketjit_mlir/gates.py.
#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace ketjit {

enum class GateKind {
  kFixed,
  kRotation,
  kPauli,
  kMatrix,
  kDiagonal,
  kBasis,
  kPrepare,
  kChannel,
  kEvolution,
  kExcitation,
  kHopping
};

// The digits of those last two.
enum Ladder { kIdle, kRaise, kLower, kSign };

struct ShiftTerm {
  double weight, shift;
};

// A rotation is the sum of exp(i angle eigenvalue) projector over its generator's eigenspaces.
struct Eigenspace {
  double eigenvalue;
  std::vector<std::complex<double>> projector;
};

struct GateInfo {
  std::string_view name;
  GateKind kind;
  int wires;  // -1 where each use chooses.
  bool has_digits;
  std::vector<std::complex<double>> matrix;  // A fixed gate, or a rotation's generator, by rows.
  std::vector<Eigenspace> eigenspaces;
  std::vector<ShiftTerm> shift_rule, controlled_shift_rule;
  int strengths;                           // Those of a named channel.
  std::vector<std::vector<double>> forms;  // See program/channels.hpp.
  int polynomials;  // How many coefficients an evolution reads for each word.
};

std::span<const GateInfo> gate_table();

// The row of a gate that the table has.
inline int gate_id(std::string_view name) {
  int id = 0;
  while (gate_table()[id].name != name) ++id;
  return id;
}

}  // namespace ketjit
