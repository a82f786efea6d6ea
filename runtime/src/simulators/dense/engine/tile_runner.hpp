// Runs one pass over the tiles of a state, forwards or backwards.
#pragma once

#include "simulators/dense/engine/backend.hpp"
#include "simulators/dense/engine/tangents.hpp"

namespace ketjit {

// The bound coefficients of a section, and what the run knows about each step of the schedule.
struct Tables {
  Components matrices{}, adjoints{};
  std::array<double*, 2> totals{};  // The gradients of the matrices.
  uint8_t* moving = nullptr;        // As in Binding.
  uint8_t* wanted = nullptr;        // Whether a step has a slot whose gradient is wanted.
};

void run_forwards(const Schedule& schedule, const Pass& pass, const Tables& tables, Start start,
                  Tangents& state);

// Takes the costate back through the pass, and adds to the totals. If `undo`, the state comes as
// the pass's output and leaves as its input; otherwise it is the input throughout. If the sweep has
// its last step in this pass, both states are left undefined.
void run_backwards(const Schedule& schedule, const Pass& pass, const Tables& tables, Start start,
                   bool undo, std::optional<uint32_t> last_step, Tangents& state,
                   Tangents& costate);

}  // namespace ketjit
