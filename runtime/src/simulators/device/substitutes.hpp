// The runtime adds a few gates of its own to a circuit: to change the basis for shots, to reset a
// wire, and to copy a measured one. A native device that lacks them gets these in their place.
#pragma once

#include <deque>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ketjit_device.h"

namespace ketjit::runtime {

class Substitutes {
 public:
  // A circuit in a device's gates. It points into the original and into the substitutes.
  struct Circuit {
    // Gives the states that were read the global phase that the gates have left out.
    void restore_phase(const KetjitCircuit& original) const;

    std::vector<KetjitGate> gates;
    std::deque<std::vector<int32_t>> wires;
    double phase = 0;  // The angle of a GlobalPhase.
  };

  // The first gate, on the wires 0, 1 and so on, is made by the others. None has controls.
  void add(const KetjitCircuit& rule);

  // Fails if a gate is neither one that the device `takes`, nor a phase, nor has a substitute.
  bool rewrite(const KetjitCircuit& original, const std::function<bool(const KetjitGate&)>& takes,
               Circuit& found) const;

 private:
  struct Gate {
    std::string name;
    int32_t inverted;
    std::vector<int32_t> wires, letters;
    std::vector<double> parameters;
  };

  std::vector<std::vector<Gate>> rules_;
};

}  // namespace ketjit::runtime
