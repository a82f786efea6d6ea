// The simulators, by the names that mlir/ketjit_mlir/simulators.py gives them.
#include <algorithm>

#include "simulators/simulator.hpp"
#include "support/error.hpp"

namespace ketjit::runtime {

// Each is defined in its simulator's folder.
using MakeSimulator = std::unique_ptr<Simulator>(const Setup&);
MakeSimulator make_state_vector, make_density_matrix, make_device;
MakeSimulator make_subspace, make_mps;
MakeSimulator make_stabilizer, make_trajectories;

namespace {

struct Maker {
  std::string_view name;
  MakeSimulator* make;
};

constexpr std::array kMakers{
    Maker{"statevector", make_state_vector},
    Maker{"density", make_density_matrix},
    Maker{"subspace", make_subspace},
    Maker{"stabilizer", make_stabilizer},
    Maker{"trajectories", make_trajectories},
    Maker{"mps", make_mps},
    Maker{"device", make_device},
};

static_assert(std::ranges::equal(kMakers, kDeclarations, {}, &Maker::name, &Declaration::name),
              "These must be the simulators of simulators.py, in its order.");

}  // namespace

std::unique_ptr<Simulator> make_simulator(const Setup& setup) {
  if ((setup.declaration().name == "device") != (setup.device != 0)) {
    malformed("the simulator ", setup.declaration().name, " has the device ", setup.device);
  }
  return kMakers[setup.simulator].make(setup);
}

}  // namespace ketjit::runtime
