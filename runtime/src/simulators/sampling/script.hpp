// A program as one straight list of steps that all shots take together.
//
// What is the same in all shots has been computed, loops included. A branch on a measured bit has
// become a guard on the steps of its arms.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "program/program.hpp"
#include "simulators/sampling/operators.hpp"

namespace ketjit::runtime::sampling {

struct Operand {
  enum class Kind { kConstant, kBit, kInteger };

  bool varies() const { return kind != Kind::kConstant; }
  bool operator==(const Operand&) const = default;

  Kind kind = Kind::kConstant;
  int64_t number = 0;  // The constant, or the place among the bits or the integers of a shot.
};

struct Step {
  enum class Kind {
    kOperation,  // The next of the script's operations.
    kMeasure,    // Its target is a constant if nothing reads it.
    kTruth,      // A bit from bits: bit i of `index` is that for the inputs whose bits i has.
    kCompute,
    kLookup,  // In the table `index`.
  };

  bool acts() const { return kind == Kind::kOperation || kind == Kind::kMeasure; }

  Kind kind = Kind::kOperation;
  uint32_t index = 0;  // The operation or the wire, unless its kind says otherwise.
  Operand guard{};     // A bit, if only some shots act.
  Operand target{};
  std::array<Operand, 3> inputs{};
  Arithmetic function = Arithmetic::kCopy;
  bool reset = false;
  int postselect = -1;
};

struct Script {
  std::vector<Step> steps;
  NumberedOperations gates;
  std::vector<std::vector<int64_t>> tables;
  int64_t bits = 0, integers = 0;  // How many a shot holds at once.
  bool postselects = false;

  Stretch ending;              // Only its readouts.
  std::vector<double> values;  // The slots that they name.
  // For each readout, its integers, if any of them varies. They then stand in for its slots.
  std::vector<std::vector<Operand>> read;
};

// Nothing if shots may differ in the length of a loop, if it is too long, or if any part of it has
// a fault. The walk then finds out whether a shot gets there.
std::optional<Script> write_script(const BoundProgram& bound, const Setup& setup);

}  // namespace ketjit::runtime::sampling
