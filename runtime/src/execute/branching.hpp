// Which outcomes of a measurement are followed.
#pragma once

#include <array>
#include <memory>

#include "execute/shots.hpp"
#include "execute/states.hpp"

namespace ketjit::runtime {

[[noreturn]] void fail_on_branches(const Measurement& measurement);

class Branching {
 public:
  Branching(const Setup& setup, States& states, const Shots& shots, Agenda& agenda)
      : setup_(setup), states_(states), shots_(shots), agenda_(agenda) {}

  // Adds the visits that follow this one, whose segment ends in a measurement. With `must_go_on`
  // there is always one, since the compiled program is waiting for an outcome.
  void split(Visit& visit, bool must_go_on);

  // Whether postselection has taken anything from the unshifted circuit.
  bool has_rejected() const { return rejecting_ != nullptr; }
  [[noreturn]] void fail_on_postselection() const;

 private:
  std::array<double, 2> without_noise(std::array<double, 2> weights) const;
  std::array<int64_t, 2> worth_following(Visit& visit, const SimulatedState& state,
                                         const Measurement& measurement,
                                         std::array<double, 2> weights);
  void count_branch(Experiment& experiment, const Measurement& measurement) const;

  const Setup& setup_;
  States& states_;
  const Shots& shots_;
  Agenda& agenda_;
  std::shared_ptr<const Measurement> rejecting_;
};

}  // namespace ketjit::runtime
