// Adds a script's arithmetic to it, folding what it can, and tracking the range of each integer.
#pragma once

#include "simulators/sampling/script.hpp"

namespace ketjit::runtime::sampling {

class Logic {
 public:
  struct Range {
    int64_t low = INT64_MIN, high = INT64_MAX;
  };

  explicit Logic(Script& script) : script_(script) {}

  static Operand constant(int64_t number) { return {Operand::Kind::kConstant, number}; }
  Operand apply(Arithmetic function, Operand a, Operand b = {}, Operand c = {});
  Operand look_up(std::vector<int64_t> table, Operand index);
  Operand is_true(Operand a) { return apply(Arithmetic::kUnequal, a); }
  // Gives the step a new target in that range, and adds it.
  Operand add(Step step, Range range);
  Range range_of(Operand operand) const;

  // Drops the arithmetic that nothing reads, and lets later values take the places of dead ones.
  void finish();

 private:
  Operand of_bits(Arithmetic function, const std::array<Operand, 3>& inputs);
  Range range_of(Arithmetic function, const std::array<Operand, 3>& inputs) const;

  Script& script_;
  std::vector<Range> ranges_;  // Until `finish`, each value has a number of its own.
};

}  // namespace ketjit::runtime::sampling
