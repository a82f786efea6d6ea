// One execution of a circuit: a depth-first walk over the outcomes of its measurements.
//
// The compiled program drives it. The walk goes on by itself while the tape has what it needs, and
// otherwise returns what the program has to do first.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "device/batch.hpp"
#include "support/random.hpp"
#include "walk/attempts.hpp"
#include "walk/experiment.hpp"
#include "walk/path.hpp"
#include "walk/results.hpp"

namespace ketjit::runtime {

// The values are those of doc/runtime.md.
enum class Action { kDone = 0, kRun = 1, kReplay = 2 };

// Throws unless the device can do what the settings ask, in the memory that there is.
void check_feasible(const Settings& settings);

class Walk {
 public:
  // The first action is kRun. With `every_component` false, only the gradient's last is computed.
  Walk(const Settings& settings, Random random, Results results, bool every_component);
  Walk(const Walk&) = delete;

  Action action() const { return action_; }

  // Whether the run is still on the part of the tape that is there. Its tables are then not needed.
  bool is_retracing() const { return action_ == Action::kRun && path_.is_retracing(); }
  int retrace_measurement() { return path_.retrace_measurement(); }

  // Appends a table to the run. Returns the outcome of its measurement, or 0.
  int record(const Table& table, bool measures);
  // The program has done what was asked. A run may be given here, as one decoded circuit.
  Action advance();
  Action advance(std::shared_ptr<const Circuit> circuit, std::span<const BankRow> banks);

  const Path& path() const { return path_; }
  void copy_results(std::span<const std::span<double>> outputs) const;

 private:
  // An experiment that waits at the start of a segment.
  struct Visit {
    std::shared_ptr<Experiment> experiment;
    int64_t depth = 0;
    std::shared_ptr<const Measurement> after;
    int outcome = 0;
    // Visits share it until one needs it. If it is null, the path is simulated from its start.
    std::shared_ptr<State> state;
    size_t first_knob = 0;  // Those before it belong to other experiments.
    Random random;
    int64_t shots = 0;
    double weight = 1;         // That of its outcome, as the measurement gave it.
    double acceptance = 1;     // The probability of the postselections that lost no shots.
    bool has_split = false;    // Whether any measurement so far could have gone both ways.
    bool is_possible = true;   // False if it is followed for its derivative alone.
    bool is_rejected = false;  // It counts for nothing, and only brings the run to its end.
  };

  // walk.cpp
  Action proceed();
  bool start_pass();
  void end_first_root();
  void process(Visit visit);
  void start_shifted(const Visit& visit);
  void bound_tape(bool between_tables);

  // simulate.cpp
  Segment& prepared(int64_t depth);
  std::vector<double> shifted_values(const Experiment& experiment, int64_t depth);
  void apply(State& state, const Experiment& experiment, int64_t depth);
  State take_state(Visit& visit);
  State simulate(Visit& visit);
  void end_branch(Visit& visit);
  void end_exact_branch(Visit& visit);
  void pull(State state, int64_t depth);
  void answer(Visit& visit, const Query& query);

  // outcomes.cpp
  void split(Visit& visit);
  Visit& follow(const Visit& visit, std::shared_ptr<const Measurement> measurement, int outcome);
  std::array<bool, 2> with_derivative(const Visit& visit, const State& state, int wire);
  std::array<double, 2> weights_for_gradient(int64_t depth, int wire);
  [[noreturn]] void fail_on_postselection() const;

  // on_device.cpp
  Program program(const Visit& visit);
  std::array<double, 2> weights_on_device(const Visit& visit, const Measurement& measurement);
  void show(Visit& visit);

  bool only_shows() const { return batch_ && batch_->role() != Device::Role::kRuns; }
  bool is_sampled() const { return settings_.shots > 0 || settings_.one_branch; }
  int state_order() const { return settings_.shifts() ? 0 : settings_.order; }

  const Settings& settings_;
  const Random random_;
  Results results_;
  Path path_;
  std::optional<DeviceBatch> batch_;
  Action action_ = Action::kRun;

  std::vector<Experiment> roots_;
  size_t next_root_ = 0;
  std::vector<Visit> stack_;
  Attempts attempts_;
  bool first_root_ended_ = false;
  bool reached_end_ = false;  // Whether a possible branch of the first root has.
  double acceptance_ = 1;
  std::shared_ptr<const Measurement> rejecting_;

  bool forgets_ = false;  // The tape has grown too long to keep.
  bool pinned_ = false;   // A visit has given up its state, and depends on the tape.
  int64_t next_memory_check_ = 0;
};

}  // namespace ketjit::runtime
