// A program without measurements, run to its end.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "program/program.hpp"
#include "program/stretch.hpp"
#include "simulators/simulator.hpp"

namespace ketjit::runtime {

struct Unrolled {
  Stretch stretch;  // Its slots are the real banks, and then the constants.
  std::vector<double> constants;
  std::shared_ptr<const Prepared> prepared;  // Only for a BatchSimulator, and not for shifts.
};

// Nothing if it is too long to hold at once.
std::optional<Unrolled> unroll(const BoundProgram& bound, const Setup& setup,
                               const Simulator& simulator);

}  // namespace ketjit::runtime
