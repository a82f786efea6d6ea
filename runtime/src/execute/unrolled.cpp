#include "execute/unrolled.hpp"

#include "program/transcriber.hpp"

namespace ketjit::runtime {

std::optional<Unrolled> unroll(const BoundProgram& bound, const Setup& setup,
                               const Simulator& simulator) {
  Interpreter interpreter(bound);
  SlotsInPlace slots(bound.banks);
  Recorder recorder(setup);
  if (transcribe(interpreter, slots, recorder) != Stop::kEnd) return {};
  Unrolled unrolled{recorder.finish(), slots.constants(), nullptr};
  if (simulator.as_batch_simulator() && !has_early_readouts(unrolled.stretch)) {
    const Stretch& stretch = unrolled.stretch;
    Blueprint blueprint{stretch.operations, {}, slots.end()};
    if (setup.shots == 0) blueprint.readouts = stretch.readouts;
    unrolled.prepared = simulator.prepare(blueprint);
  }
  return unrolled;
}

}  // namespace ketjit::runtime
