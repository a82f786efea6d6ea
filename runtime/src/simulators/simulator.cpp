#include "simulators/simulator.hpp"

#include <cctype>
#include <cmath>
#include <string>

#include "support/error.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

[[noreturn]] void lacks(const char* feature) {
  malformed("the simulator declares ", feature, ", and does not implement it");
}

// What would fit here, and then what the compiler has found.
std::string advice_on_memory(const Setup& setup, double bytes) {
  if (setup.advice.empty()) return "";
  const double excess = std::log2(bytes / available_bytes());
  const double wires =
      setup.wires - std::ceil(excess / std::max(setup.declaration().bits_per_wire, 1));
  std::string text;
  if (wires > 0) text = " They hold " + std::to_string(std::lround(wires)) + " wires.";
  if (!setup.single && excess <= 1) text += " With precision=\"single\" it fits.";
  return text + " " + setup.advice;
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
  const bool sweeps =
      setup.has(Feature::kAdjointSweep) || (setup.has(Feature::kReverseSweep) && setup.order == 0);
  if (setup.differentiates() && !setup.shifts() && (setup.shots > 0 || !sweeps)) {
    fail(
        "The adjoint method needs a built-in simulator without shots. Use the parameter-shift "
        "rule.");
  }
  const double bytes =
      setup.shifts() ? simulator.bytes(0, false) : simulator.bytes(setup.order, setup.pull);
  if (fits_in_memory(bytes)) return;
  std::string what(setup.declaration().noun);
  what[0] = static_cast<char>(std::toupper(what[0]));
  if (setup.declaration().name == "density" && !setup.draws()) {
    what = "With shots, noise runs on state vectors. Without them, a" + what.substr(1);
  }
  try {
    require_memory(bytes, what + " of " + std::to_string(setup.wires) + " wires" +
                              (setup.differentiates() ? ", with its derivative," : ""));
  } catch (const Failure& failure) {
    fail_with(failure.fault, setup.site, failure.what(), advice_on_memory(setup, bytes));
  }
}

}  // namespace ketjit::runtime
