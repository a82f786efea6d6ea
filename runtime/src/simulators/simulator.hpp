// What every simulator implements. Its row in mlir/ketjit_mlir/simulators.py declares which of the
// optional parts it has, and no other is ever called.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "program/setup.hpp"
#include "program/stretch.hpp"
#include "program/values.hpp"
#include "simulators/bit_rows.hpp"
#include "simulators/job.hpp"
#include "support/random.hpp"

namespace ketjit::runtime {

// The structure of some work, without its numbers.
struct Blueprint {
  std::span<const Operation> operations{};
  std::span<const Readout> readouts{};         // Never samples.
  int64_t slots = 0;                           // How many the parameters will have.
  std::shared_ptr<const Measurement> after{};  // If the operations start with its outcome.
};

// A blueprint in one simulator's own form. It may outlive the simulator, and serve many threads.
class Prepared {
 public:
  virtual ~Prepared() = default;
};

// How likely 0 and 1 are at a measurement.
struct OutcomeWeights {
  std::array<double, 2> weights{};  // Unnormalised.
  bool are_counts = false;          // Whether they are those of shots that it has run itself.
  bool may_miss = false;  // Whether an outcome without shots may be possible all the same.
};

// A request for shots in the computational basis.
struct Draw {
  std::vector<int> wires;
  // These include them, and do not depend on which results a program uses. So a simulator that
  // draws these gives the same samples whichever it does.
  std::vector<int> steady_wires;
  int64_t shots = 0;
  Random random;
};

// The state of one branch. It starts as |0...0>, and is never normalised implicitly.
class SimulatedState {
 public:
  virtual ~SimulatedState() = default;

  virtual std::shared_ptr<SimulatedState> copy() const = 0;
  virtual void apply(const Prepared& prepared, const Parameters& parameters) = 0;

  // `shots` is how many have come this far, or 0 for an exact result.
  virtual OutcomeWeights weigh(const Measurement& measurement, int64_t shots, Random random) = 0;

  // Adds the last component of each readout to its result, unless that is null. The parameters and
  // the results last until the simulator is flushed, and it may wait until then.
  virtual void read(const std::shared_ptr<const Prepared>& prepared, const Parameters& parameters,
                    std::span<double* const> results, Random random) = 0;

  // False if it has NaNs or no weight.
  virtual bool can_be_sampled() const = 0;
  // Gives `take` the shots in one or more lots, at the latest when the simulator is flushed.
  virtual void sample(const Draw& draw, std::function<void(const BitRows&)> take) = 0;

  // The share of its weight that truncation has dropped.
  virtual double discarded_weight() const { return 0; }

  // With SNAPSHOTS.
  virtual void normalise();

  // With ADJOINT_SWEEP. The weights, summed over all components: a branch may be skipped only if
  // this is negligible.
  virtual std::array<double, 2> weigh_with_tangents(int wire) const;

  // With ADJOINT_SWEEP, or REVERSE_SWEEP at order 0. Consumes this state, which is what the
  // operations make of |0...0>. Adds component c of the gradient of sum(cotangent * readout) to
  // gradients[c][slot]. A null cotangent is zero. Only the slots that the values want need be
  // right.
  virtual void pull(const Prepared& prepared, const Values& values,
                    std::span<const double* const> cotangents, std::array<double*, 2> gradients);
};

// A simulator that also takes a circuit without measurements whole, for all the rows of a batch.
class BatchSimulator {
 public:
  // Adds exact results and their gradients to the job's.
  virtual void evaluate(const Prepared& prepared, const Job& job) const = 0;

 protected:
  ~BatchSimulator() = default;
};

// One that gives no results. It is shown branches, whether they are possible or not.
class Viewer {
 public:
  struct Shown {
    const Stretch& stretch;
    const Values& values;
  };

  // Otherwise it sees only the outcomes 0.
  virtual bool sees_all_outcomes() const = 0;
  // Throws unless it takes one more measurement, after so many in a row and so many branches.
  virtual void check(const Measurement& measurement, int64_t depth, int64_t branches) const = 0;
  virtual void show(std::span<const Shown> branch) = 0;

 protected:
  ~Viewer() = default;
};

class TangentSimulator;  // See simulators/tangent_states.hpp.

namespace sampling {
class Sampler;
}

// One is made for each call or session, so making it must be cheap. A state of one with SNAPSHOTS
// may outlive it.
class Simulator {
 public:
  struct Applied {
    const Prepared& prepared;
    const Values& values;
  };

  virtual ~Simulator() = default;

  // The most that a simulation with so many directions holds at once.
  virtual double bytes(int order, bool pull) const = 0;
  virtual std::shared_ptr<const Prepared> prepare(const Blueprint& blueprint) const = 0;
  virtual std::shared_ptr<SimulatedState> start(int order) = 0;

  // One that answers in batches overrides these. The first calls `done` once all that has been
  // asked so far is answered, and the second answers it now.
  virtual void when_answered(std::function<void()> done) { done(); }
  virtual void flush() {}

  // With ADJOINT_SWEEP and CHANNELS. Weights for the outcomes at the end of this branch, which are
  // negligible only where the gradient is.
  virtual std::array<double, 2> weigh_for_gradient(std::span<const Applied> branch, int wire) const;

  virtual const BatchSimulator* as_batch_simulator() const { return nullptr; }
  virtual const TangentSimulator* as_tangent_simulator() const { return nullptr; }
  virtual const sampling::Sampler* as_sampler() const { return nullptr; }
  virtual Viewer* as_viewer() { return nullptr; }
};

// The one that the setup names. The setup must outlive it.
std::unique_ptr<Simulator> make_simulator(const Setup& setup);

// Throws unless the simulator can do what the setup asks, in the memory that there is.
void check_feasible(const Setup& setup, Simulator& simulator);

}  // namespace ketjit::runtime
