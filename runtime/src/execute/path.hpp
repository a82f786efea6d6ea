// The tape: the one branch of the circuit that the runtime holds.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "execute/knobs.hpp"
#include "execute/snapshots.hpp"
#include "program/interpreter.hpp"
#include "program/recorder.hpp"
#include "program/slots.hpp"
#include "program/values.hpp"
#include "simulators/simulator.hpp"

namespace ketjit::runtime {

// The part of a branch between two measurements. Its depth is the number of those before it.
struct Segment {
  explicit Segment(int order) : values(order) {}

  // Allocates the component when it is first used.
  double* gradient(int component);

  std::shared_ptr<const Stretch> stretch;  // Null while it is being recorded.
  Values values;
  std::shared_ptr<const Cursor> cursor;  // At its measurement, if the runtime runs the program.

  // Its tables' banks hold these reals, in the count of ketjit_gradient.
  int64_t first_offset = 0, end_offset = 0;
  std::vector<Window> windows;  // By offset, once it is recorded.
  int64_t widest_window = 0;
  std::array<std::vector<double>, 2> gradients;

  // Made when they are first needed.
  std::optional<Shiftable> shiftable;
  std::shared_ptr<const Prepared> prepared;
  std::shared_ptr<const Prepared> prepared_readouts;  // For shifted runs without shots.
  std::vector<Leg> legs;                              // If it has early readouts.
};

class Path {
 public:
  explicit Path(const Setup& setup) : setup_(setup), recorder_(setup) {}

  // Whether the segment at this depth is recorded, and follows that outcome.
  bool holds(int64_t depth, int outcome) const;
  Segment& segment(int64_t depth) { return segments_[depth - first_depth_]; }
  Segment& last_segment() { return segments_.back(); }

  // Replaces everything from this depth on with an empty segment, for the recorder to fill.
  void branch(int64_t depth, std::shared_ptr<const Measurement> after, int outcome);
  Recorder& recorder() { return recorder_; }
  // Completes the last segment: with what the recorder has, or with a stretch for its values.
  void close();
  void close(std::shared_ptr<const Stretch> stretch);

  // Those that lead to the last segment.
  const std::vector<bool>& outcomes() const { return outcomes_; }

  bool has_gradient(int64_t from_depth) const;
  // Adds that of the banks' reals from the offset on.
  void add_gradient(int component, int64_t offset, std::span<double> out) const;
  void clear_gradient();

  // The branch up to this depth as one stretch's operations and readouts, and their values.
  std::pair<Stretch, Values> joined(int64_t depth) const;

  // What is held.
  int64_t operations() const;
  int64_t reals() const;

  // Drops the segments that are complete, but not their outcomes.
  void forget();

 private:
  void count(const Segment& segment, int sign);

  const Setup& setup_;
  Recorder recorder_;
  std::deque<Segment> segments_;
  int64_t first_depth_ = 0;
  std::vector<bool> outcomes_;
  int64_t closed_operations_ = 0, closed_reals_ = 0;
};

}  // namespace ketjit::runtime
