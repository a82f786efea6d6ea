// Looks up the wires and the reals of a program's instructions, and gives them to a recorder.
#pragma once

#include "program/interpreter.hpp"
#include "program/recorder.hpp"
#include "program/slots.hpp"

namespace ketjit::runtime {

enum class Stop {
  kEnd,
  kMeasurement,
  kFull,  // It has added much to the tape, which the caller may simulate before it goes on.
};

Stop transcribe(Interpreter& interpreter, SlotAssigner& slots, Recorder& recorder);
void transcribe_instruction(const Interpreter& interpreter, const Instruction& instruction,
                            SlotAssigner& slots, Recorder& recorder);

[[noreturn]] void fail_on_sample(int64_t value, Site site);

// A result is a double, which would round larger integers.
inline int64_t exact_sample(int64_t value, Site site) {
  constexpr int64_t kLargest = int64_t{1} << 53;
  if (value > kLargest || value < -kLargest) fail_on_sample(value, site);
  return value;
}

}  // namespace ketjit::runtime
