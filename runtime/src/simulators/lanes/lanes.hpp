// Runs the shots of a small state vector side by side in the lanes of the vector registers.
//
// A lane holds one state and the number of shots that share it. Where they part, each party gets a
// lane of its own, so equal histories run once, and different ones at no cost for their branches.
#pragma once

#include "simulators/sampling/sampler.hpp"

namespace ketjit::runtime {

class LaneSampler final : public sampling::Sampler {
 public:
  explicit LaneSampler(const Setup& setup) : setup_(setup) {}

  bool is_worth_trying(const Program& program) const override;
  std::optional<sampling::Delivery> sample(const sampling::Order& order) const override;

 private:
  const Setup& setup_;
};

}  // namespace ketjit::runtime
