// One execution of a circuit: a depth-first walk over the outcomes of its measurements.
//
// It goes on by itself while the tape has what it needs. Otherwise it returns what its driver has
// to do first: see drivers.hpp.
#pragma once

#include <span>

#include "execute/branching.hpp"
#include "execute/results.hpp"
#include "execute/rounds.hpp"
#include "execute/shifts.hpp"
#include "execute/shots.hpp"
#include "execute/states.hpp"

namespace ketjit::runtime {

class Evaluation {
 public:
  // With `every_component` false, only the gradient's last is computed.
  Evaluation(const Setup& setup, Simulator& simulator, Random random, Results results,
             bool every_component);
  Evaluation(const Evaluation&) = delete;

  // For kRun, the driver records and closes the path's last segment, which is that of `next()`. For
  // kReplay, it takes the path's gradient and clears it. With `is_waiting`, the driver stands at
  // the measurement that it has just recorded, and the answer is to run one of its outcomes.
  Action proceed(bool is_waiting = false);

  // Adds instructions to the last segment, up to a measurement or the end. Returns whether it was a
  // measurement. The gradient offsets are those of the interpreter's banks.
  bool record(Interpreter& interpreter, std::span<const int64_t> gradient_offsets);
  // Completes that segment.
  void close();

  const Visit& next() const { return agenda_.back(); }
  Simulator& simulator() { return simulator_; }
  Path& path() { return path_; }
  const Path& path() const { return path_; }
  void copy_results(std::span<const std::span<double>> outputs) const;

 private:
  bool start_pass();
  void end_first_root();
  void process(Visit visit, bool is_waiting);
  void end_branch(Visit& visit);
  void read_exactly(Visit& visit);
  void answer(Visit& visit, const Query& query);
  void answer_in_legs(Visit& visit, const Query& query);

  const Setup& setup_;
  Simulator& simulator_;
  Viewer* const viewer_;
  Results results_;
  Path path_;
  Agenda agenda_;
  States states_;
  Shots shots_;
  Shifts shifts_;
  Branching branching_;
  Rounds rounds_;

  size_t next_root_ = 0;
  bool first_root_ended_ = false;
  bool reached_end_ = false;  // Whether a possible branch of the first root has.
};

}  // namespace ketjit::runtime
