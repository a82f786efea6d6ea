// A noisy branch of the walk, as the pure states of its shots.
//
// Each shot has random numbers of its own, which say beforehand where it may jump. Shots share a
// state until they part. If their states are too many to hold, they are simulated again from the
// last point at which they were few, and the same numbers lead them the same way.
#pragma once

#include <memory>
#include <vector>

#include "simulators/sampling/operators.hpp"
#include "simulators/simulator.hpp"

namespace ketjit::runtime::sampling {

// A stretch with its numbers, as steps that a shot takes for as long as it stays quiet.
struct Passage {
  // A channel. A shot that jumps there leaves out the steps from `first` to `end`.
  struct Site {
    size_t first, end;
    double bound;   // On the chance of a jump.
    double hazard;  // Of all the sites up to this one.
  };

  virtual ~Passage() = default;
  void add_site(size_t first, size_t end, double bound);

  size_t steps = 0;
  std::vector<Site> sites;
};

// It is given only the passages of its own simulator.
class PureState {
 public:
  virtual ~PureState() = default;

  virtual std::unique_ptr<PureState> copy() const = 0;
  virtual void advance(const Passage& passage, size_t first, size_t end) = 0;
  virtual std::vector<double> chances_of_jumps(const Passage& passage, size_t site) = 0;
  virtual void jump(const Passage& passage, size_t site, size_t which) = 0;
  virtual double chance_of_one(int wire) = 0;
  virtual void sample(const Draw& draw, const std::function<void(const BitRows&)>& take) = 0;
  // The words of one row of these wires for each stream, which alone decides it.
  virtual std::vector<uint64_t> sample_each(const std::vector<int>& wires,
                                            std::span<Random> streams) = 0;
};

// Keeps a blueprint as it is, until its numbers come.
struct Unbound final : Prepared {
  explicit Unbound(const Blueprint& blueprint);
  NumberedOperations bind(const Parameters& parameters) const;
  // That of the measurement before it, or -1.
  int outcome() const { return after_measurement ? operations[0].digits[0] : -1; }

  std::vector<Operation> operations;
  std::vector<Readout> readouts;
  bool after_measurement;
};

using MakePassage = std::shared_ptr<const Passage> (*)(NumberedOperations, const Setup&);

// It takes `Unbound` blueprints. Without shots it follows one, and reads only classical values.
std::shared_ptr<SimulatedState> make_ensemble(const Setup& setup, std::unique_ptr<PureState> start,
                                              double state_bytes, MakePassage make_passage);

}  // namespace ketjit::runtime::sampling
