// Some lanes that stand at the same step of a script, with their states and their bits.
#pragma once

#include <memory>

#include "simulators/lanes/kernels.hpp"
#include "simulators/sampling/noise.hpp"
#include "simulators/sampling/sampler.hpp"

namespace ketjit::runtime::lanes {

// An operation of a script: a gate, or a channel with its quiet operator, if it has one.
struct LaneOperation {
  std::optional<LaneGate> gate;
  std::shared_ptr<const sampling::Unravelling> noise{};
  std::vector<LaneGate> jumps{};
};

class Crowd {
 public:
  // One lane in |0...0>.
  Crowd(const sampling::Script& script, int wires, int64_t shots, Random random);

  size_t lanes() const { return shots_.size(); }
  size_t position() const { return position_; }

  // The next step of the script, which has no postselection. Lanes may be added.
  void take_step(std::span<const LaneOperation> operations);
  void apply(const LaneGate& gate, sampling::Plane guard = nullptr);
  // Gives away half of the lanes.
  Crowd split();
  // Draws the wires for all its shots. Returns how many those are.
  int64_t deliver(const sampling::Order& order, int64_t first_shot);

 private:
  Amplitude* pack_of(size_t lane) { return &packs_[lane / kPack * size_]; }
  // Adds a copy of a lane of any crowd, and returns its number.
  size_t add_lane(Crowd& source, size_t lane, int64_t shots);
  void copy_lane(Crowd& source, size_t from, size_t to);
  void drop_empty_lanes();
  double weight_of(const Amplitude* pack, size_t lane) const;

  void measure(const sampling::Step& step);
  void disturb(const LaneOperation& channel, sampling::Operand guard);
  std::vector<double> chances_of_jumps(const LaneOperation& channel, size_t lane);
  void scale(size_t lane, double factor);

  const sampling::Script* script_;
  const Kernels* kernels_ = &kernels();
  uint32_t size_;  // Of one state.
  Random random_;
  size_t position_ = 0;
  std::vector<int64_t> shots_;  // In each lane.
  std::vector<Amplitude> packs_;
  sampling::Ledger ledger_;
  std::vector<Collapse> collapses_;  // Kept for its memory.
};

}  // namespace ketjit::runtime::lanes
