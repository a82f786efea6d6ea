#include "simulators/sampling/script.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "program/transcriber.hpp"
#include "simulators/sampling/logic.hpp"
#include "support/error.hpp"
#include "support/interrupt.hpp"
#include "support/limits.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime::sampling {
namespace {

using namespace instructions;

constexpr double kBytesPerStep = 600;
// A gate whose wire is computed from outcomes becomes one guarded gate for each value.
constexpr uint64_t kMostCases = 1 << 12;

struct Declined {};

class Writer {
 public:
  Writer(const BoundProgram& bound, const Setup& setup)
      : program_(bound.program),
        interpreter_(bound),
        slots_(bound.banks),
        recorder_(setup),
        numbers_(0),
        logic_(script_),
        registers_(program_.registers) {
    numbers_.append(bound.banks);
  }

  Script write() {
    run(0, program_.instructions.size());
    script_.ending = recorder_.finish();
    numbers_.append_constants(slots_.constants());
    script_.values = numbers_.component(0);
    if (!script_.gates.is_finite()) throw Declined{};
    logic_.finish();
    return std::move(script_);
  }

 private:
  using Writes = std::map<int32_t, Operand>;

  void run(uint32_t position, uint32_t end) {
    while (position < end) {
      instruction_ = &program_.instructions[position];
      next_ = position + 1;
      std::visit([&](const auto& what) { take(what); }, instruction_->what);
      if (++taken_ % 4096 == 0) check_interrupt();
      position = next_;
    }
  }

  Operand value_of(const Integer& integer) const {
    if (integer.source == Integer::Source::kRegister) return registers_[integer.number];
    return Logic::constant(interpreter_.value_of(integer));
  }

  // The interpreter sees the constants, since it looks up the fields of gates.
  void set(int32_t number, Operand value) {
    if (overwritten_) overwritten_->try_emplace(number, registers_[number]);
    registers_[number] = value;
    if (!value.varies()) interpreter_.set_register(number, value.number);
  }

  void take(const Compute& compute) {
    std::array<Operand, 3> inputs{};
    std::ranges::transform(program_.integers_of(compute.inputs), inputs.begin(),
                           [&](const Integer& input) { return value_of(input); });
    set(compute.target, logic_.apply(compute.function, inputs[0], inputs[1], inputs[2]));
  }

  void take(const Constant& constant) { set(constant.target, Logic::constant(constant.value)); }

  void take(const Lookup& lookup) {
    const Operand index = value_of(lookup.index);
    const auto at = [&](int64_t i) {
      return interpreter_.integer_at(lookup.first, std::clamp<int64_t>(i, 0, lookup.size - 1));
    };
    if (!index.varies()) return set(lookup.target, Logic::constant(at(index.number)));
    std::vector<int64_t> table;
    for (int64_t i = 0; i < lookup.size; ++i) table.push_back(at(i));
    set(lookup.target, logic_.look_up(std::move(table), index));
  }

  void take(const Jump& jump) { next_ = jump.to; }

  void take(const JumpUnless& unless) {
    const Operand condition = logic_.is_true(value_of(unless.condition));
    if (!condition.varies()) {
      if (condition.number == 0) next_ = unless.to;
      return;
    }
    // The first arm of a branch with two ends in a jump forwards, and a loop in one back to here.
    const uint32_t first = next_;
    const Jump* const last = std::get_if<Jump>(&program_.instructions[unless.to - 1].what);
    if ((last && last->to + 1 == first) || !recorder_.is_settled()) throw Declined{};
    const bool has_else = last && last->to > unless.to;
    const uint32_t end = has_else ? last->to : unless.to;
    Writes taken = run_arm(condition, first, unless.to - has_else);
    Writes untaken = run_arm(logic_.apply(Arithmetic::kEqual, condition), unless.to, end);
    for (const auto& [number, _] : untaken) taken.try_emplace(number, registers_[number]);
    for (const auto& [number, value] : taken) {
      const Operand other = untaken.try_emplace(number, registers_[number]).first->second;
      set(number, logic_.apply(Arithmetic::kSelect, condition, value, other));
    }
    next_ = end;
  }

  Operand narrow_guard(Operand condition) {
    const Operand both = logic_.apply(Arithmetic::kAnd, guard_, condition);
    return std::exchange(guard_, both);
  }

  // Returns what it has written, and leaves the registers as they were.
  Writes run_arm(Operand condition, uint32_t first, uint32_t end) {
    Writes writes;
    Writes* const outer = std::exchange(overwritten_, &writes);
    const Operand guard = narrow_guard(condition);
    run(first, end);
    if (!recorder_.is_settled()) throw Declined{};
    guard_ = guard;
    overwritten_ = nullptr;
    for (auto& [number, value] : writes) set(number, std::exchange(value, registers_[number]));
    overwritten_ = outer;
    return writes;
  }

  void take(const Repeat& repeat) {
    const Operand count = value_of(repeat.count);
    const uint32_t body = next_;
    const int64_t outer = interpreter_.cursor().iteration;
    if (count.varies() || (count.number > 0 && outer >= INT64_MAX / count.number)) throw Declined{};
    for (int64_t i = 0; i < count.number; ++i) {
      if (++taken_ % 4096 == 0) check_interrupt();
      interpreter_.set_iteration(outer * count.number + i);
      run(body, repeat.end - 1);
    }
    interpreter_.set_iteration(outer);
    next_ = repeat.end;
  }

  void take(const Measure& measure) {
    const Site site{interpreter_.bound().sites, instruction_->site};
    recorder_.check_outside_spans("A measurement", site);
    const Integer& given = program_.integers_of(measure.wire)[0];
    const Operand label = value_of(given);
    if (label.varies()) throw Declined{};
    const int wire = given.source == Integer::Source::kLiteral
                         ? recorder_.wire_of_index(label.number, "measure", site)
                         : recorder_.wire_of_label(label.number, "measure", site);
    Step step = action(Step::Kind::kMeasure, wire);
    step.reset = measure.reset;
    step.postselect = measure.postselect;
    script_.postselects |= measure.postselect >= 0;
    set(measure.target, logic_.add(step, {0, 1}));
  }

  void take(const Gate& gate) {
    transcribe_cases({gate.wires, gate.digits, gate.controls, gate.control_values});
  }
  void take(const Check& check) { transcribe_cases({check.wires}); }
  void take(const BeginControl& control) {
    if (varying_in({control.wires, control.values})) throw Declined{};
    transcribe_one();
  }
  void take(const EndControl&) { transcribe_one(); }
  void take(const BeginAdjoint&) { transcribe_one(); }
  void take(const EndAdjoint&) { transcribe_one(); }

  void take(const Read& read) {
    const ReadoutRecipe& recipe = program_.recipes[read.recipe];
    const auto varies = [&](const auto& term) { return varying_in({term.wires}).has_value(); };
    if (guard_.varies() || varies(recipe) || std::ranges::any_of(recipe.terms, varies)) {
      throw Declined{};
    }
    transcribe_one();
    std::vector<Operand>& operands = script_.read.emplace_back();
    const Slice* const integers = std::get_if<Slice>(&recipe.numbers);
    if (!integers) return;
    for (const Integer& integer : program_.integers_of(*integers)) {
      operands.push_back(recipe.packs ? logic_.is_true(value_of(integer)) : value_of(integer));
    }
    if (std::ranges::none_of(operands, &Operand::varies)) operands.clear();
  }

  void take(const auto&) { throw Declined{}; }

  // The one register among these that differs between shots.
  std::optional<int32_t> varying_in(std::initializer_list<Slice> slices) const {
    std::optional<int32_t> found;
    for (const Slice slice : slices) {
      for (const Integer& integer : program_.integers_of(slice)) {
        const bool is_register = integer.source == Integer::Source::kRegister;
        if (!is_register || !registers_[integer.number].varies()) continue;
        if (found && found != integer.number) throw Declined{};
        found = integer.number;
      }
    }
    return found;
  }

  void transcribe_cases(std::initializer_list<Slice> fields) {
    const std::optional<int32_t> number = varying_in(fields);
    if (!number) return transcribe_one();
    const Operand value = registers_[*number];
    const auto [low, high] = logic_.range_of(value);
    const uint64_t span = uint64_t(high) - uint64_t(low);
    if (span > kMostCases || !recorder_.is_settled()) throw Declined{};
    for (int64_t i = 0; i <= int64_t(span); ++i) {
      interpreter_.set_register(*number, low + i);
      const Operand guard =
          narrow_guard(logic_.apply(Arithmetic::kEqual, value, Logic::constant(low + i)));
      transcribe_one();
      guard_ = guard;
    }
  }

  void transcribe_one() {
    transcribe_instruction(interpreter_, *instruction_, slots_, recorder_);
    const Stretch& stretch = recorder_.stretch();
    if (std::ssize(stretch.operations) > limits::kOperations) throw Declined{};
    if (!recorder_.is_settled() || stretch.operations.empty()) return;
    check_values(stretch, numbers_);
    const size_t first = script_.gates.operations.size();
    script_.gates.append(recorder_.take_operations(), numbers_.component(0).data());
    for (size_t i = first; i < script_.gates.operations.size(); ++i) {
      script_.steps.push_back(action(Step::Kind::kOperation, i));
    }
  }

  Step action(Step::Kind kind, size_t index) {
    const int64_t steps = std::ssize(script_.steps);
    if (!script_.read.empty() || guard_ == Logic::constant(0)) throw Declined{};
    if (steps >= next_check_) {
      next_check_ = 2 * steps;
      if (steps > limits::kOperations || !fits_in_memory(2 * kBytesPerStep * double(steps))) {
        throw Declined{};
      }
    }
    return {.kind = kind, .index = static_cast<uint32_t>(index), .guard = guard_};
  }

  const Program& program_;
  Interpreter interpreter_;
  SlotsInPlace slots_;
  Recorder recorder_;
  Values numbers_;
  Script script_;
  Logic logic_;
  std::vector<Operand> registers_;
  Writes* overwritten_ = nullptr;  // In an arm, the earlier values of what it has set.
  Operand guard_ = Logic::constant(1);
  const Instruction* instruction_ = nullptr;
  uint32_t next_ = 0, taken_ = 0;
  int64_t next_check_ = 1 << 16;
};

}  // namespace

std::optional<Script> write_script(const BoundProgram& bound, const Setup& setup) {
  try {
    return Writer(bound, setup).write();
  } catch (const Declined&) {
  } catch (const Failure& failure) {
    if (failure.fault == Fault::kInterrupted) throw;
  }
  return {};
}

}  // namespace ketjit::runtime::sampling
