#include "program/decoder.hpp"

#include <algorithm>
#include <bit>
#include <unordered_map>
#include <utility>

#include "program/stretch.hpp"
#include "support/error.hpp"

namespace ketjit::runtime {
namespace {

using namespace instructions;
using Kind = Readout::Kind;

class Decoder {
 public:
  explicit Decoder(std::span<const int32_t> words) : words_(words) {}

  Program run() && {
    if (words_.size() > INT32_MAX) malformed("the table is too long");
    if (word() != kTableStamp) malformed("the table is from another version of ketjit");
    while (position_ < words_.size()) {
      const auto opcode = static_cast<Opcode>(word());
      site_ = number(0, INT32_MAX, "a site");
      instruction(opcode);
    }
    if (!blocks_.empty()) malformed("a REPEAT, IF or WHILE does not end");
    program_.registers = registers_.size();
    return std::move(program_);
  }

 private:
  // One that has yet to end, and its instruction that jumps there.
  struct Block {
    Opcode opcode;
    uint32_t start;
  };

  int32_t word() {
    if (position_ >= words_.size()) malformed("the table ends inside an instruction");
    return words_[position_++];
  }

  int32_t number(int64_t low, int64_t high, const char* what) {
    const int32_t value = word();
    if (value < low || value > high) malformed("the table has ", value, " for ", what);
    return value;
  }

  uint64_t halves() {
    const auto low = static_cast<uint32_t>(word());
    return uint64_t{static_cast<uint32_t>(word())} << 32 | low;
  }

  uint32_t count() { return number(0, words_.size() - position_, "a count"); }

  int32_t register_number() {
    const int32_t given = number(0, kMostRegisters - 1, "a register");
    return registers_.try_emplace(given, registers_.size()).first->second;
  }

  Place place() {
    const Place place{number(0, INT32_MAX - 1, "a bank"), word(), word()};
    program_.banks = std::max(program_.banks, place.bank + 1);
    return place;
  }

  Integer integer() {
    const int32_t first = number(std::min(kFromBank, kFromRegister), INT32_MAX, "an integer");
    if (first == kFromBank) return {Integer::Source::kBank, 0, place()};
    if (first == kFromRegister) return {Integer::Source::kRegister, register_number()};
    return {Integer::Source::kLiteral, first};
  }

  Slice integers(uint32_t size) {
    const Slice slice{static_cast<uint32_t>(program_.integers.size()), size};
    for (uint32_t i = 0; i < size; ++i) program_.integers.push_back(integer());
    return slice;
  }

  Slice integers() { return integers(count()); }

  Slice parts(bool of_angle) {
    const Slice slice{static_cast<uint32_t>(program_.parts.size()), count()};
    for (uint32_t i = 0; i < slice.count; ++i) {
      const int32_t sign = number(of_angle ? -1 : 1, 1, "a scale");
      const double scale = sign == kScaled ? std::bit_cast<double>(halves()) : sign;
      program_.parts.push_back({scale, place()});
    }
    return slice;
  }

  uint32_t here() const { return program_.instructions.size(); }

  void add(Any what) { program_.instructions.push_back({what, site_}); }

  Gate gate() {
    const int row = number(0, std::ssize(gate_table()) - 1, "a gate");
    const GateInfo& info = gate_table()[row];
    const Gate gate{.row = row,
                    .inverted = number(0, 1, "inverted") == 1,
                    .wires = integers(),
                    .digits = integers(),
                    .controls = integers(),
                    .control_values = integers(),
                    .parts = parts(has_angle(info.kind))};
    check_shape(gate, info);
    return gate;
  }

  static void check_shape(const Gate& gate, const GateInfo& info) {
    const int64_t wires = gate.wires.count, parts = gate.parts.count;
    const bool may_be_empty = info.kind == GateKind::kPauli || info.kind == GateKind::kBasis ||
                              info.kind == GateKind::kDiagonal;
    if ((info.wires >= 0 ? wires != info.wires : wires == 0 && !may_be_empty) ||
        (info.strengths > 0 && wires > kMostChannelWires)) {
      malformed(info.name, " has ", wires, " wires");
    }
    const int64_t words =
        info.polynomials > 0 ? std::max<int64_t>(gate.digits.count / wires, 1) : info.has_digits;
    if (gate.digits.count != words * wires || gate.controls.count != gate.control_values.count) {
      malformed(info.name, " has the wrong number of digits or control values");
    }
    const int places = info.strengths > 0 ? info.strengths : reals_of(info, wires) > 0;
    if (has_angle(info.kind) ? parts == 0 : parts != places) {
      malformed(info.name, " has ", parts, " parameters");
    }
  }

  BeginControl control() {
    const BeginControl control{.wires = integers(), .values = integers()};
    if (control.wires.count != control.values.count) {
      malformed("CONTROL needs one value for each wire");
    }
    return control;
  }

  Measure measure(bool into_register) {
    const Measure measure{.wire = integers(1),
                          .reset = number(0, 1, "reset") == 1,
                          .postselect = number(-1, 1, "postselect"),
                          .target = into_register ? register_number() : -1};
    if (!into_register && position_ != words_.size()) malformed("MEASURE is not last");
    if (!into_register && program_.has_feedback) malformed("MEASURE follows a MEASURE_INTO");
    (into_register ? program_.has_feedback : program_.measures) = true;
    return measure;
  }

  Compute compute() {
    const int function = number(0, std::ssize(kArities) - 1, "a function");
    const Compute compute{static_cast<Arithmetic>(function), register_number(), integers()};
    if (std::cmp_not_equal(compute.inputs.count, kArities[function])) {
      malformed("the function ", function, " has ", compute.inputs.count, " inputs");
    }
    return compute;
  }

  ReadoutRecipe& recipe(Kind kind) {
    ReadoutRecipe& recipe = program_.recipes.emplace_back();
    recipe.kind = kind;
    return recipe;
  }

  void expectation() {
    for (ReadoutRecipe::Term& term :
         recipe(Kind::kExpectation).terms = std::vector<ReadoutRecipe::Term>(count())) {
      term.coefficient = place();
      term.wires = {static_cast<uint32_t>(program_.integers.size()), count()};
      for (uint32_t i = 0; i < term.wires.count; ++i) {
        integers(1);
        term.letters.push_back(number(1, 3, "a Pauli letter"));
      }
    }
  }

  void sparse() {
    ReadoutRecipe& sparse = recipe(Kind::kSparse);
    sparse.wires = integers();
    const int64_t last = (int64_t{1} << std::min(sparse.wires.count, 31u)) - 1;
    for (uint32_t i = count(); i > 0; --i) {
      sparse.rows.push_back(number(0, last, "a row"));
      sparse.columns.push_back(number(0, last, "a column"));
    }
    sparse.size = 2 * std::ssize(sparse.rows);
    sparse.numbers = place();
  }

  void read_wires(Kind kind) { recipe(kind).wires = integers(); }

  void read_reals(Kind kind) {
    ReadoutRecipe& reals = recipe(kind);
    reals.size = number(0, INT32_MAX, "a size");
    reals.numbers = place();
  }

  void read_integers(Kind kind) {
    const Slice slice = integers();
    ReadoutRecipe& numbers = recipe(kind);
    numbers.size = slice.count;
    numbers.numbers = slice;
  }

  void readout(Opcode opcode) {
    switch (opcode) {
      case Opcode::kExpectation:
        return expectation();
      case Opcode::kSparse:
        return sparse();
      case Opcode::kProbabilities:
        return read_wires(Kind::kProbabilities);
      case Opcode::kDensity:
        return read_wires(Kind::kDensity);
      case Opcode::kSamples:
        return read_wires(Kind::kSamples);
      case Opcode::kState:
        recipe(Kind::kState);
        return;
      case Opcode::kMean:
        return read_reals(Kind::kMean);
      case Opcode::kDiscardedWeight:
        read_reals(Kind::kMean);
        if (program_.recipes.back().size != 1) malformed("DISCARDED_WEIGHT is not one number");
        program_.recipes.back().is_discarded_weight = true;
        return;
      case Opcode::kValueSamples:
        return read_reals(Kind::kValueSamples);
      case Opcode::kIntegerMean:
        return read_integers(Kind::kMean);
      case Opcode::kIntegerSamples:
        return read_integers(Kind::kValueSamples);
      case Opcode::kBitSamples:
      case Opcode::kIntegerBitSamples:
        readout(opcode == Opcode::kBitSamples ? Opcode::kValueSamples : Opcode::kIntegerSamples);
        program_.recipes.back().packs = true;
        return;
      default:
        malformed("the table has ", static_cast<int32_t>(opcode), " for an opcode");
    }
  }

  void begin_block(Opcode opcode, Any what) {
    if (std::ssize(blocks_) >= kMostNestedBlocks) malformed("blocks nest too deeply");
    blocks_.push_back({opcode, here()});
    add(what);
  }

  // Returns where the innermost block starts, which must be of this kind.
  uint32_t end_block(Opcode opcode, const char* complaint) {
    if (blocks_.empty() || blocks_.back().opcode != opcode) malformed(complaint);
    const uint32_t start = blocks_.back().start;
    blocks_.pop_back();
    return start;
  }

  template <typename What>
  What& at(uint32_t position) {
    return std::get<What>(program_.instructions[position].what);
  }

  void end_repeat() {
    const uint32_t start = end_block(Opcode::kRepeat, "END_REPEAT has no REPEAT");
    add(EndRepeat{start + 1});
    at<Repeat>(start).end = here();
  }

  void end_while() {
    const uint32_t start = end_block(Opcode::kWhile, "END_WHILE has no WHILE");
    add(Jump{start});
    at<JumpUnless>(start).to = here();
  }

  void begin_else() {
    const uint32_t start = end_block(Opcode::kIf, "ELSE has no IF");
    begin_block(Opcode::kElse, Jump{});
    at<JumpUnless>(start).to = here();
  }

  void end_if() {
    if (!blocks_.empty() && blocks_.back().opcode == Opcode::kElse) {
      at<Jump>(end_block(Opcode::kElse, "")).to = here();
    } else {
      at<JumpUnless>(end_block(Opcode::kIf, "END_IF has no IF")).to = here();
    }
  }

  void instruction(Opcode opcode) {
    switch (opcode) {
      case Opcode::kGate:
        return add(gate());
      case Opcode::kCheck:
        return add(Check{number(-1, std::ssize(gate_table()) - 1, "a gate"), integers()});
      case Opcode::kAdjoint:
        return add(BeginAdjoint{});
      case Opcode::kEndAdjoint:
        return add(EndAdjoint{});
      case Opcode::kControl:
        return add(control());
      case Opcode::kEndControl:
        return add(EndControl{});
      case Opcode::kMeasure:
      case Opcode::kMeasureInto:
        return add(measure(opcode == Opcode::kMeasureInto));
      case Opcode::kSnapshot:
        return add(Snapshot{number(1, INT32_MAX, "a snapshot")});
      case Opcode::kAtSnapshot:
        if (program_.recipes.empty()) malformed("AT_SNAPSHOT follows no readout");
        program_.recipes.back().snapshot = number(1, INT32_MAX, "a snapshot");
        return;
      case Opcode::kCompute:
        return add(compute());
      case Opcode::kConstant:
        return add(Constant{register_number(), static_cast<int64_t>(halves())});
      case Opcode::kLookup:
        return add(Lookup{register_number(), place(), number(1, INT32_MAX, "a size"), integer()});
      case Opcode::kRepeat:
        return begin_block(opcode, Repeat{integer()});
      case Opcode::kEndRepeat:
        return end_repeat();
      case Opcode::kIf:
      case Opcode::kWhile:
        return begin_block(opcode, JumpUnless{integer()});
      case Opcode::kElse:
        return begin_else();
      case Opcode::kEndIf:
        return end_if();
      case Opcode::kEndWhile:
        return end_while();
      default:
        readout(opcode);
        add(Read{static_cast<uint32_t>(program_.recipes.size() - 1)});
    }
  }

  const std::span<const int32_t> words_;
  size_t position_ = 0;
  Program program_;
  std::vector<Block> blocks_;
  std::unordered_map<int32_t, int32_t> registers_;
  int32_t site_ = 0;  // Of the instruction that is being read.
};

}  // namespace

Program decode(std::span<const int32_t> table) { return Decoder(table).run(); }

}  // namespace ketjit::runtime
