// The tape: the one branch of the circuit that the runtime holds.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "engine/engine.hpp"
#include "tape/recorder.hpp"
#include "tape/values.hpp"
#include "walk/shifts.hpp"

namespace ketjit::runtime {

// The part of a branch between two measurements. Its depth is the number of those before it.
struct Segment {
  // Reals of banks 1 and up, which ketjit_gradient finds by their offset.
  struct Stretch {
    int64_t offset, slot, size;
  };

  explicit Segment(int order) : values(order) {}

  // Allocates the component when it is first used.
  double* gradient(int component);

  std::shared_ptr<const Circuit> circuit;  // Null while it is being recorded.
  Values values;
  std::vector<Stretch> stretches;
  int64_t end_offset = 0;
  std::array<std::vector<double>, 2> gradients;

  // Made when they are first needed.
  std::shared_ptr<const Plan> plan;
  std::optional<Shiftable> shiftable;
};

class Path {
 public:
  Path(const Settings& settings, std::function<void()> on_growth);

  // Whether the segment at this depth is recorded, and follows that outcome.
  bool holds(int64_t depth, int outcome) const;
  Segment& segment(int64_t depth) { return segments_[depth - first_depth_]; }

  // Replaces everything from this depth on with an empty segment. Unless the circuit is waiting at
  // the measurement `after`, it has to run again, and is led there by the outcomes before.
  void branch(int64_t depth, const Measurement* after, int outcome);

  // Whether the circuit has started a run and not ended it.
  bool is_running() const { return running_; }
  // Whether the run has yet to reach the new segment.
  bool is_retracing() const { return measurements_seen_ < std::ssize(outcomes_); }
  int retrace_measurement() { return outcomes_[measurements_seen_++]; }

  // Returns whether the table ends the segment with a measurement.
  bool record(const Table& table);
  void end_run();
  // Ends a run that is this one circuit, which was decoded for these banks.
  void end_run(std::shared_ptr<const Circuit> circuit, std::span<const BankRow> banks);

  int outcome(int64_t index) const;
  int last_outcome() const { return outcomes_.back(); }

  bool has_gradient(int64_t from_depth) const;
  void read_gradient(int component, int64_t offset, std::span<double> out) const;
  void clear_gradient();

  // The branch up to this depth as one circuit's operations and readouts, and their values.
  std::pair<Circuit, Values> joined(int64_t depth) const;

  // What is held.
  int64_t operations() const;
  int64_t reals() const;

  // Drops the segments that are complete, but not their outcomes.
  void forget();
  Recorder& recorder() { return recorder_; }
  Segment& last_segment() { return segments_.back(); }

 private:
  void append(std::span<const BankRow> banks);
  void close(std::shared_ptr<const Circuit> circuit);
  void count(const Segment& segment, int sign);

  const Settings& settings_;
  Recorder recorder_;
  std::deque<Segment> segments_;
  int64_t first_depth_ = 0;
  std::vector<bool> outcomes_;
  bool running_ = false;
  int64_t measurements_seen_ = 0;
  int64_t closed_operations_ = 0, closed_reals_ = 0;
};

}  // namespace ketjit::runtime
