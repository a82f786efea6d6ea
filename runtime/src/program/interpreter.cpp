#include "program/interpreter.hpp"

#include <algorithm>

#include "program/arithmetic.hpp"
#include "support/error.hpp"
#include "support/interrupt.hpp"

namespace ketjit::runtime {
namespace {

using namespace instructions;

// Negative if it overflows.
int64_t position(int64_t start, int64_t stride, int64_t iteration) {
  int64_t offset = 0;
  const bool overflows = __builtin_mul_overflow(stride, iteration, &offset) ||
                         __builtin_add_overflow(offset, start, &offset);
  return overflows ? -1 : offset;
}

[[noreturn]] void fail_outside(Place place, const BankRow& row) {
  malformed("the table reads outside bank ", place.bank, ", which has ", row.size, " elements");
}

}  // namespace

void Registers::set(uint32_t number, int64_t value) {
  if (get(number) == value) return;
  std::shared_ptr<Page>& page = pages_[number / kPageSize];
  if (page.use_count() != 1) page = std::make_shared<Page>(page ? *page : Page{});
  (*page)[number % kPageSize] = value;
}

Interpreter::Interpreter(const BoundProgram& bound)
    : bound_(bound), cursor_{0, 0, {}, Registers(bound.program.registers)} {
  if (bound.program.banks > std::ssize(bound.banks)) {
    malformed("the table has ", bound.program.banks - 1, " for a bank");
  }
}

Interpreter::Interpreter(const BoundProgram& bound, const Cursor& cursor, int outcome)
    : bound_(bound), cursor_(cursor) {
  const Instruction& last = bound.program.instructions[cursor.position - 1];
  cursor_.registers.set(std::get<Measure>(last.what).target, outcome);
}

const Instruction* Interpreter::next() {
  const std::vector<Instruction>& all = bound_.program.instructions;
  while (cursor_.position < all.size()) {
    const Instruction& instruction = all[cursor_.position++];
    if (!std::visit([&](const auto& what) { return run(what); }, instruction.what)) {
      return &instruction;
    }
  }
  return nullptr;
}

int64_t Interpreter::offset_of(Place place, int64_t size) const {
  const BankRow& row = bound_.banks[place.bank];
  if (!row.is_real) malformed("bank ", place.bank, " has the wrong type");
  const int64_t offset = position(place.offset, place.stride, cursor_.iteration);
  if (offset < 0 || offset > row.size - size) fail_outside(place, row);
  return offset;
}

int64_t Interpreter::integer_at(Place place, int64_t index) const {
  const BankRow& row = bound_.banks[place.bank];
  if (row.is_real) malformed("bank ", place.bank, " has the wrong type");
  const int64_t start = place.offset + index;
  const int64_t offset = position(start, place.stride, cursor_.iteration);
  if (offset < 0 || start >= row.size || row.size == 0) fail_outside(place, row);
  return row.integers[offset < row.size ? offset : offset % row.size];
}

void Interpreter::jump(uint32_t to) {
  if (++jumps_ % 4096 == 0) check_interrupt();
  cursor_.position = to;
}

bool Interpreter::run(const Compute& compute) {
  std::array<int64_t, 3> inputs{};
  std::ranges::transform(bound_.program.integers_of(compute.inputs), inputs.begin(),
                         [&](const Integer& input) { return value_of(input); });
  cursor_.registers.set(compute.target,
                        calculate(compute.function, inputs[0], inputs[1], inputs[2]));
  return true;
}

bool Interpreter::run(const Constant& constant) {
  cursor_.registers.set(constant.target, constant.value);
  return true;
}

bool Interpreter::run(const Lookup& lookup) {
  const int64_t index = std::clamp<int64_t>(value_of(lookup.index), 0, lookup.size - 1);
  cursor_.registers.set(lookup.target, integer_at(lookup.first, index));
  return true;
}

bool Interpreter::run(const Jump& always) {
  jump(always.to);
  return true;
}

bool Interpreter::run(const JumpUnless& unless) {
  if (value_of(unless.condition) == 0) jump(unless.to);
  return true;
}

bool Interpreter::run(const Repeat& repeat) {
  const int64_t count = value_of(repeat.count);
  if (count <= 0) {
    jump(repeat.end);
    return true;
  }
  if (cursor_.iteration >= INT64_MAX / count) malformed("REPEAT has too many iterations");
  cursor_.loops.push_back({count, cursor_.iteration});
  cursor_.iteration *= count;
  return true;
}

bool Interpreter::run(const EndRepeat& end) {
  if (--cursor_.loops.back().left > 0) {
    ++cursor_.iteration;
    jump(end.body);
  } else {
    cursor_.iteration = cursor_.loops.back().outer_iteration;
    cursor_.loops.pop_back();
  }
  return true;
}

}  // namespace ketjit::runtime
