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

}  // namespace ketjit::runtime
