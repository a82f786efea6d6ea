#include "execute/forecast.hpp"

#include <algorithm>

#include "execute/branching.hpp"
#include "program/transcriber.hpp"
#include "support/interrupt.hpp"
#include "support/limits.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

constexpr double kCertain = 1e12, kUnlikely = 1e-2;
constexpr int kMostProbes = 128, kDeepest = 1 << 12;

class Probe {
 public:
  Probe(const Setup& setup, Simulator& simulator, const BoundProgram& bound)
      : setup_(setup), simulator_(simulator), bound_(bound), recorder_(setup) {
    find_gradient_offsets(bound.banks, 0, offsets_);
  }

  // Doubles the evidence at each split. It may stop early, and count too few, but never too many.
  void follow(double& evidence, Random random) {
    const std::shared_ptr<SimulatedState> state = simulator_.start(0);
    std::optional<Interpreter> interpreter(bound_);
    recorder_.restart(nullptr, 0);
    for (int depth = 0; depth < kDeepest; ++depth) {
      check_interrupt();
      const std::shared_ptr<const Measurement> measurement = advance(*interpreter, *state);
      if (!measurement) return;
      const auto [zero, one] = state->weigh(*measurement, 0, random).weights;
      const double floor =
          std::max(limits::kNegligibleBranch,
                   setup_.declaration().noise_floors[setup_.single] * (zero + one));
      int outcome = measurement->postselect >= 0 ? measurement->postselect : one > zero;
      if (!((outcome ? one : zero) > floor)) return;
      if (measurement->postselect < 0 && std::min(zero, one) > 2 * floor) {
        if ((evidence *= 2) > kCertain) fail_on_branches(*measurement);
        outcome = int(random.below(2));
      }
      const Cursor cursor = std::move(*interpreter).cursor();
      interpreter.emplace(bound_, cursor, outcome);
      recorder_.restart(measurement, outcome);
    }
  }

 private:
  // To the next measurement, if there is one.
  std::shared_ptr<const Measurement> advance(Interpreter& interpreter, SimulatedState& state) {
    Values values(0);
    std::vector<Window> windows;
    GatheredSlots slots(bound_.banks, offsets_, values, windows);
    if (transcribe(interpreter, slots, recorder_) != Stop::kMeasurement) return nullptr;
    const Stretch stretch = recorder_.finish();
    state.apply(*simulator_.prepare({stretch.operations, {}, values.size(), stretch.after}),
                values.parameters());
    return stretch.measurement;
  }

  const Setup& setup_;
  Simulator& simulator_;
  const BoundProgram& bound_;
  Recorder recorder_;
  std::vector<int64_t> offsets_;
};

}  // namespace

void forecast_branches(const Setup& setup, Simulator& simulator, const BoundProgram& bound) {
  if (!fits_in_memory(2 * simulator.bytes(0, false))) return;
  Probe probe(setup, simulator, bound);
  double evidence = 1;
  for (int number = 0; number < kMostProbes && evidence > kUnlikely; ++number) {
    probe.follow(evidence /= kMostBranches, Random(number));
  }
}

}  // namespace ketjit::runtime
