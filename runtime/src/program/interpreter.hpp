// Runs a program's loops, branches and arithmetic, and hands out its other instructions in turn.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "program/program.hpp"

namespace ketjit::runtime {

// Copies share the pages that neither has written, so one for each measurement is cheap.
class Registers {
 public:
  explicit Registers(int32_t count) : pages_((count + kPageSize - 1) / kPageSize) {}

  int64_t get(uint32_t number) const {
    const Page* const page = pages_[number / kPageSize].get();
    return page ? (*page)[number % kPageSize] : 0;
  }
  void set(uint32_t number, int64_t value);

  // What a copy takes, in 64-bit words, once it has written to one page.
  int64_t words() const { return 2 * std::ssize(pages_) + kPageSize; }

 private:
  static constexpr int32_t kPageSize = 64;
  using Page = std::array<int64_t, kPageSize>;

  std::vector<std::shared_ptr<Page>> pages_;  // A null one is zeros.
};

// Where a run of a program stands. A branch resumes from a copy of it.
struct Cursor {
  struct Loop {
    int64_t left;             // Iterations, with the current one.
    int64_t outer_iteration;  // To go back to.
  };

  uint32_t position = 0;
  int64_t iteration = 0;  // Of all the enclosing REPEATs together.
  std::vector<Loop> loops;
  Registers registers;
};

class Interpreter {
 public:
  // At the start.
  explicit Interpreter(const BoundProgram& bound);
  // After the measurement at which the cursor has stopped, with this outcome.
  Interpreter(const BoundProgram& bound, const Cursor& cursor, int outcome);

  // The next instruction that goes on the tape, or null at the end.
  const Instruction* next();

  int64_t value_of(const Integer& integer) const {
    if (integer.source == Integer::Source::kLiteral) return integer.number;
    if (integer.source == Integer::Source::kRegister) return cursor_.registers.get(integer.number);
    return integer_at(integer.place, 0);
  }
  // The offset in its bank of so many reals, which are checked to be there.
  int64_t offset_of(Place place, int64_t size) const;

  const BoundProgram& bound() const { return bound_; }
  const Cursor& cursor() const& { return cursor_; }
  Cursor cursor() && { return std::move(cursor_); }

  // For a caller that runs the loops and the arithmetic itself, and only has fields looked up.
  int64_t integer_at(Place place, int64_t index) const;
  void set_register(uint32_t number, int64_t value) { cursor_.registers.set(number, value); }
  void set_iteration(int64_t iteration) { cursor_.iteration = iteration; }

 private:
  void jump(uint32_t to);

  // Each returns whether the instruction is done with.
  bool run(const instructions::Compute& compute);
  bool run(const instructions::Constant& constant);
  bool run(const instructions::Lookup& lookup);
  bool run(const instructions::Jump& jump);
  bool run(const instructions::JumpUnless& jump);
  bool run(const instructions::Repeat& repeat);
  bool run(const instructions::EndRepeat& end);
  bool run(const auto&) { return false; }

  const BoundProgram& bound_;
  Cursor cursor_;
  uint32_t jumps_ = 0;
};

}  // namespace ketjit::runtime
