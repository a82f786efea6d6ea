// Derivatives from shifted runs: which experiments there are. See experiment.hpp.
#pragma once

#include <vector>

#include "execute/visit.hpp"

namespace ketjit::runtime {

class Shifts {
 public:
  // With `every_component` false, only the gradient's last is computed.
  Shifts(const Setup& setup, bool wants_results, bool every_component);

  // Each takes a pass over the circuit. Without shifts there is one, which is plain.
  const std::vector<Experiment>& roots() const { return roots_; }

  // Adds a visit for each experiment that parts from this one at these knobs of its segment.
  static void spawn(const Visit& visit, const std::vector<Knob>& knobs, Agenda& agenda);

 private:
  std::vector<Experiment> roots_;
};

}  // namespace ketjit::runtime
