// Gives each visit its state, and keeps the states and the tape within memory.
#pragma once

#include <functional>
#include <memory>

#include "execute/visit.hpp"

namespace ketjit::runtime {

class States {
 public:
  States(const Setup& setup, Simulator& simulator, Path& path, Agenda& agenda)
      : setup_(setup), simulator_(simulator), path_(path), agenda_(agenda) {}

  // The segment, with what the simulator makes of it, and with its knobs if there are shifts.
  Segment& prepared(int64_t depth);

  // The state at the end of the visit's segment. The visit gives up its own.
  std::shared_ptr<SimulatedState> simulate(Visit& visit);
  // The same for a segment with early readouts. `answer` gets each part of the query in turn.
  using Answer = std::function<void(const std::shared_ptr<SimulatedState>&, const Query&)>;
  std::shared_ptr<SimulatedState> simulate(Visit& visit, const Query& query, const Answer& answer);

  // Consumes the state at the end of a branch, and adds to the gradients of its segments.
  void pull(SimulatedState& state, int64_t depth, std::span<const double* const> cotangents);
  std::array<double, 2> weigh_for_gradient(int64_t depth, int wire);

  // Simulates and drops what a long tape has gathered, or where it must be kept, checks its length.
  // The next visit is the one whose segment is being recorded.
  void bound_tape();
  // Whether the tape has grown too long to keep.
  bool forgets() const { return forgets_; }

 private:
  void apply(SimulatedState& state, const Experiment& experiment, int64_t depth);
  std::shared_ptr<SimulatedState> take(Visit& visit);
  void flush_tape();
  void check_tape(const char* reason);
  int order() const { return setup_.shifts() ? 0 : setup_.order; }

  const Setup& setup_;
  Simulator& simulator_;
  Path& path_;
  Agenda& agenda_;
  bool forgets_ = false;
  bool pinned_ = false;  // A visit has given up its state, and depends on the tape.
  int64_t next_memory_check_ = 0;
};

}  // namespace ketjit::runtime
