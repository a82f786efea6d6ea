#include "program/transcriber.hpp"

#include <cmath>
#include <utility>

#include "support/error.hpp"
#include "support/limits.hpp"

namespace ketjit::runtime {
namespace {

using namespace instructions;

// One instruction.
class Transcription {
 public:
  Transcription(const Interpreter& interpreter, SlotAssigner& slots, Recorder& recorder, Site site)
      : interpreter_(interpreter),
        program_(interpreter.bound().program),
        slots_(slots),
        recorder_(recorder),
        site_(site) {}

  void operator()(const Gate& gate) const {
    const GateInfo& info = gate_table()[gate.row];
    Operation operation{
        .gate = gate.row,
        .inverted = gate.inverted,
        .wires = wires(gate.wires, info.name),
        .digits = digits(gate.digits, info.kind == GateKind::kBasis ? 1 : 3, info.name, "digit"),
        .controls = wires(gate.controls, info.name),
        .control_values = digits(gate.control_values, 1, info.name, "control value")};
    const std::span<const Part> parts = program_.parts_of(gate.parts);
    if (has_angle(info.kind)) return rotation(std::move(operation), parts);
    for (const Part& part : parts) {
      if (info.strengths > 0) {
        operation.strengths.push_back(shared_slot(part.place, 1));
      } else {
        operation.slot = shared_slot(part.place, reals_of(operation));
      }
    }
    recorder_.gate(std::move(operation), site_);
  }

  void operator()(const Check& check) const {
    const std::string_view user = check.row < 0 ? "A measurement" : gate_table()[check.row].name;
    recorder_.check(wires(check.wires, user), user, site_);
  }

  void operator()(const Snapshot& snapshot) const { recorder_.snapshot(snapshot.number, site_); }
  void operator()(const BeginAdjoint&) const { recorder_.begin_adjoint(); }
  void operator()(const EndAdjoint&) const { recorder_.end_adjoint(); }
  void operator()(const EndControl&) const { recorder_.end_control(); }

  void operator()(const BeginControl& control) const {
    const std::vector<int> controls = wires(control.wires, "ctrl");
    recorder_.begin_control(controls, digits(control.values, 1, "ctrl", "control value"));
  }

  void operator()(const Measure& measure) const {
    recorder_.measure(wires(measure.wire, "measure")[0], measure.reset, measure.postselect, site_);
  }

  void operator()(const Read& read) const {
    const ReadoutRecipe& recipe = program_.recipes[read.recipe];
    Readout readout{.kind = recipe.kind,
                    .wires = wires(recipe.wires, "A measurement"),
                    .terms = {},
                    .rows = recipe.rows,
                    .columns = recipe.columns,
                    .size = recipe.kind == Readout::Kind::kSparse ? 0 : recipe.size,
                    .later = recorder_.operations_since(recipe.snapshot),
                    .is_discarded_weight = recipe.is_discarded_weight};
    readout.terms.reserve(recipe.terms.size());
    for (const ReadoutRecipe::Term& term : recipe.terms) {
      readout.terms.push_back(
          {own_slot(term.coefficient, 1), wires(term.wires, "An observable"), term.letters});
    }
    if (recipe.packs) {
      const std::vector<double> reals = packed_bits(recipe);
      readout.size = std::ssize(reals);
      readout.slot = slots_.constants(reals);
    } else if (const auto* place = std::get_if<Place>(&recipe.numbers)) {
      readout.slot = own_slot(*place, recipe.size);
    } else if (const auto* integers = std::get_if<Slice>(&recipe.numbers)) {
      readout.slot = slots_.constants(as_reals(*integers, is_samples(readout)));
    }
    recorder_.readout(std::move(readout), site_);
  }

  // The interpreter keeps the others to itself.
  void operator()(const auto&) const {}

 private:
  int64_t own_slot(Place place, int64_t size) const {
    return slots_.own(place.bank, interpreter_.offset_of(place, size), size);
  }

  int64_t shared_slot(Place place, int64_t size) const {
    return slots_.shared(place.bank, interpreter_.offset_of(place, size), size);
  }

  std::vector<int> wires(Slice slice, std::string_view user) const {
    std::vector<int> list;
    list.reserve(slice.count);
    for (const Integer& wire : program_.integers_of(slice)) {
      list.push_back(wire.source == Integer::Source::kLiteral
                         ? recorder_.wire_of_index(wire.number, user, site_)
                         : recorder_.wire_of_label(interpreter_.value_of(wire), user, site_));
    }
    return list;
  }

  std::vector<int> digits(Slice slice, int highest, std::string_view user, const char* what) const {
    std::vector<int> list;
    for (const Integer& digit : program_.integers_of(slice)) {
      const int64_t value = interpreter_.value_of(digit);
      if (value < 0 || value > highest) {
        fail_at(site_.text(), user, " has the ", what, " ", value, ", but each must be ",
                highest == 1 ? "0 or 1." : "from 0 to 3.");
      }
      list.push_back(static_cast<int>(value));
    }
    return list;
  }

  std::vector<double> as_reals(Slice slice, bool exactly) const {
    std::vector<double> reals;
    reals.reserve(slice.count);
    for (const Integer& integer : program_.integers_of(slice)) {
      const int64_t value = interpreter_.value_of(integer);
      reals.push_back(static_cast<double>(exactly ? exact_sample(value, site_) : value));
    }
    return reals;
  }

  std::vector<double> packed_bits(const ReadoutRecipe& recipe) const {
    std::vector<double> bits;
    if (const auto* place = std::get_if<Place>(&recipe.numbers)) {
      const int64_t offset = interpreter_.offset_of(*place, recipe.size);
      const double* const first = interpreter_.bound().banks[place->bank].reals[0] + offset;
      bits.assign(first, first + recipe.size);
    } else {
      bits = as_reals(std::get<Slice>(recipe.numbers), false);
    }
    std::vector<double> reals((recipe.size + kBitsPerReal - 1) / kBitsPerReal);
    for (int64_t i = 0; i < recipe.size; ++i) {
      reals[i / kBitsPerReal] += (bits[i] != 0) << i % kBitsPerReal;
    }
    return reals;
  }

  // Each part of the angle is an operation, merged into the first.
  void rotation(Operation operation, std::span<const Part> parts) const {
    const bool inverted = operation.inverted;
    for (const Part& part : parts) {
      operation.slot = own_slot(part.place, 1);
      operation.inverted = inverted != (part.scale < 0);
      operation.scale = std::abs(part.scale);
      operation.merged = &part != &parts.front();
      if (&part == &parts.back()) return recorder_.gate(std::move(operation), site_);
      recorder_.gate(operation, site_);
    }
  }

  const Interpreter& interpreter_;
  const Program& program_;
  SlotAssigner& slots_;
  Recorder& recorder_;
  const Site site_;
};

}  // namespace

void fail_on_sample(int64_t value, Site site) {
  fail_at(site.text(), "A sampled integer is ", value, ", but only those up to 2^53 in size are ",
          "exact. Sample its parts, and join them afterwards.");
}

void transcribe_instruction(const Interpreter& interpreter, const Instruction& instruction,
                            SlotAssigner& slots, Recorder& recorder) {
  const Site site{interpreter.bound().sites, instruction.site};
  std::visit(Transcription(interpreter, slots, recorder, site), instruction.what);
}

Stop transcribe(Interpreter& interpreter, SlotAssigner& slots, Recorder& recorder) {
  const std::vector<Operation>& operations = recorder.stretch().operations;
  const size_t most = operations.size() + limits::kFlushOperations;
  while (const Instruction* const instruction = interpreter.next()) {
    transcribe_instruction(interpreter, *instruction, slots, recorder);
    if (std::holds_alternative<Measure>(instruction->what)) return Stop::kMeasurement;
    if (operations.size() > most || slots.is_full()) return Stop::kFull;
  }
  return Stop::kEnd;
}

}  // namespace ketjit::runtime
