// A schedule with values for its slots: the forward run, and the adjoint sweep with its
// checkpoints.
#pragma once

#include <functional>
#include <vector>

#include "simulators/dense/engine/tile_runner.hpp"

namespace ketjit {

// How many copies of a state and its tangents an adjoint sweep may keep.
size_t checkpoint_limit(bool mixed, double bytes);

// Each call reads the varying slots afresh. The others are read once.
class Simulation {
 public:
  Simulation(const Schedule& schedule, const Slots& slots, bool pulls);

  // Applies all passes to the state.
  void apply(Tangents& state, Start start);

  // Sets the state to the circuit's output, and keeps checkpoints for a sweep that follows.
  void run(Tangents& state);

  // Adds the gradients, except those of steps without a varying slot. It consumes both states.
  // `pause` is called on the way with the number of passes that the states have behind them, for as
  // long as any of those has a gradient. It may add to the costate.
  using Pause = std::function<void(size_t passes)>;
  void sweep(Tangents& state, Tangents& costate, const Pause& pause = nullptr);

  // Runs the first passes again, and pauses before, between and after them.
  void retrace(size_t passes, Tangents& state, const Pause& pause);

  // The same for a unitary part of a circuit, which leaves both states as they were before it.
  void rewind(Tangents& state, Tangents& costate);

  // Adds the gradients that sweeps have left out.
  void finish();

 private:
  struct Checkpoint {
    size_t pass;  // The state is its input.
    Tangents state;
  };

  void classify_steps();
  void start_run();
  void find_stops();
  void bind(const Pass& pass);
  Binding binding(const uint32_t* first, const uint32_t* end, bool varying) const;
  void forwards(const Pass& pass, Start start, Tangents& state);
  void backwards(Start start, Tangents& state, Tangents& costate, const Pause& pause);
  void restore(size_t pass, Tangents& state);

  const Schedule& schedule_;
  const Slots& slots_;
  bool pulls_;
  Buffer memory_;
  Tables tables_;

  // The numbers of the steps, in order, by whether they vary; and those of them that are wanted.
  struct StepList {
    uint32_t *first, *end;
  };
  std::array<StepList, 2> all_{}, wanted_{};
  uint32_t first_wanted_step_ = 0;
  size_t first_wanted_pass_ = 0;

  int64_t bound_section_ = -1;
  bool shared_bound_ = false, running_ = false;

  std::vector<size_t> stops_;  // The passes that cannot be undone.
  std::vector<Checkpoint> checkpoints_;
};

}  // namespace ketjit
