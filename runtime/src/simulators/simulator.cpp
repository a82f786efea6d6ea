#include "simulators/simulator.hpp"

#include <cctype>
#include <string>

#include "support/error.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

[[noreturn]] void lacks(const char* feature) {
  malformed("the simulator declares ", feature, ", and does not implement it");
}

}  // namespace

void SimulatedState::normalise() { lacks("SNAPSHOTS"); }

std::array<double, 2> SimulatedState::weigh_with_tangents(int) const { lacks("ADJOINT_SWEEP"); }

void SimulatedState::pull(const Prepared&, const Values&, std::span<const double* const>,
                          std::array<double*, 2>) {
  lacks("ADJOINT_SWEEP");
}

std::array<double, 2> Simulator::weigh_for_gradient(std::span<const Applied>, int) const {
  lacks("ADJOINT_SWEEP with CHANNELS");
}

void check_feasible(const Setup& setup, Simulator& simulator) {
  if (simulator.as_viewer()) return;
  if (setup.differentiates() && !setup.shifts() &&
      (setup.shots > 0 || !setup.has(Feature::kAdjointSweep))) {
    fail(
        "The adjoint method needs a built-in simulator without shots. Use the parameter-shift "
        "rule.");
  }
  const double bytes =
      setup.shifts() ? simulator.bytes(0, false) : simulator.bytes(setup.order, setup.pull);
  if (fits_in_memory(bytes)) return;
  std::string what(setup.declaration().noun);
  what[0] = static_cast<char>(std::toupper(what[0]));
  if (setup.declaration().name == "density" && setup.shots == 0) {
    what = "With shots, noise runs on state vectors. Without them, a" + what.substr(1);
  }
  require_memory(bytes, what + " of " + std::to_string(setup.wires) + " wires" +
                            (setup.differentiates() ? ", with its derivative," : ""));
}

}  // namespace ketjit::runtime
