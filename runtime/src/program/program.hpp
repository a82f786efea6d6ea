// An instruction table, decoded and checked as far as its words alone allow.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "program/operation.hpp"
#include "program/setup.hpp"

namespace ketjit::runtime {

// The element `offset + stride * n` of a bank, in iteration n of the enclosing REPEATs.
struct Place {
  int32_t bank = 0, offset = 0, stride = 0;
};

struct Integer {
  enum class Source { kLiteral, kBank, kRegister };

  Source source = Source::kLiteral;
  int32_t number = 0;  // The literal, or the register.
  Place place{};
};

// A term of an angle, or where a gate's other reals start.
struct Part {
  double scale = 1;
  Place place{};
};

// Some consecutive items of one of the program's lists.
struct Slice {
  uint32_t first = 0, count = 0;
};

namespace instructions {

// These go on the tape.
struct Gate {
  int row = 0;
  bool inverted = false;
  Slice wires, digits, controls, control_values, parts;
};
struct Check {
  int row = 0;  // -1 for a measurement.
  Slice wires;
};
struct BeginAdjoint {};
struct EndAdjoint {};
struct BeginControl {
  Slice wires, values;
};
struct EndControl {};
struct Measure {
  Slice wire;
  bool reset = false;
  int postselect = -1;
  int32_t target = -1;  // A register, or -1 if the outcome goes back to XLA.
};
struct Snapshot {
  int32_t number = 0;
};
struct Read {
  uint32_t recipe = 0;
};

// The interpreter does these by itself.
struct Compute {
  Arithmetic function = Arithmetic::kCopy;
  int32_t target = 0;
  Slice inputs;
};
struct Constant {
  int32_t target = 0;
  int64_t value = 0;
};
struct Lookup {
  int32_t target = 0;
  Place first;
  int32_t size = 0;
  Integer index;
};
struct Jump {
  uint32_t to = 0;
};
struct JumpUnless {
  Integer condition;
  uint32_t to = 0;
};
struct Repeat {
  Integer count;
  uint32_t end = 0;  // What follows its EndRepeat.
};
struct EndRepeat {
  uint32_t body = 0;
};

using Any =
    std::variant<Gate, Check, BeginAdjoint, EndAdjoint, BeginControl, EndControl, Measure, Snapshot,
                 Read, Compute, Constant, Lookup, Jump, JumpUnless, Repeat, EndRepeat>;

}  // namespace instructions

struct Instruction {
  instructions::Any what;
  int32_t site = 0;
};

// A readout whose wires and reals have yet to be looked up.
struct ReadoutRecipe {
  struct Term {
    Place coefficient;
    Slice wires;
    std::vector<int> letters;
  };

  Readout::Kind kind = Readout::Kind::kExpectation;
  Slice wires;
  std::vector<Term> terms;
  std::vector<int32_t> rows, columns;
  std::variant<std::monostate, Place, Slice> numbers;  // Reals, or integers.
  int64_t size = 0;                                    // How many of them.
  int32_t snapshot = 0;                                // 0 for the end.
  bool packs = false;  // Whether they are bits, of which each real of the result holds several.
  bool is_discarded_weight = false;
};

struct Program {
  std::span<const Integer> integers_of(Slice slice) const {
    return std::span(integers).subspan(slice.first, slice.count);
  }
  std::span<const Part> parts_of(Slice slice) const {
    return std::span(parts).subspan(slice.first, slice.count);
  }

  std::vector<Instruction> instructions;
  std::vector<Integer> integers;
  std::vector<Part> parts;
  std::vector<ReadoutRecipe> recipes;
  int32_t banks = 0;          // How many it needs.
  int32_t registers = 0;      // They are renumbered without gaps.
  bool has_feedback = false;  // Whether it measures into a register.
  bool measures = false;      // Whether it ends in a MEASURE.
};

// A program with what one call, or one row of a batch, gives it.
struct BoundProgram {
  const Program& program;
  std::span<const BankRow> banks;
  std::string_view sites;
};

}  // namespace ketjit::runtime
