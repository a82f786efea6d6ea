// The unit of work of an evaluation.
#pragma once

#include <memory>
#include <vector>

#include "execute/experiment.hpp"
#include "simulators/simulator.hpp"
#include "support/random.hpp"

namespace ketjit::runtime {

// An experiment that waits at the start of a segment.
struct Visit {
  std::shared_ptr<Experiment> experiment;
  int64_t depth = 0;
  std::shared_ptr<const Measurement> after;
  std::shared_ptr<const Cursor> cursor;  // At that measurement, if the runtime runs the program.
  int outcome = 0;
  // Visits share it until one needs it. If it is null, the path is simulated from its start.
  std::shared_ptr<SimulatedState> state;
  size_t first_knob = 0;  // Those before it belong to other experiments.
  Random random;
  int64_t shots = 0;
  double weight = 1;         // That of its outcome, as the measurement gave it.
  double acceptance = 1;     // The probability of the postselections that lost no shots.
  bool has_split = false;    // Whether any measurement so far could have gone both ways.
  bool is_possible = true;   // False if it is followed for its derivative alone.
  bool is_rejected = false;  // It counts for nothing, and only brings the run to its end.
};

// The last comes first. The way to any visit's measurement stays on the path, since the visits
// after it lie beyond that.
using Agenda = std::vector<Visit>;

// Adds a visit to the segment after this one's, which ends in a measurement.
inline Visit& follow(const Visit& visit, const Segment& segment, int outcome, Agenda& agenda) {
  Visit& next = agenda.emplace_back(visit);
  ++next.depth;
  next.after = segment.stretch->measurement;
  next.cursor = segment.cursor;
  next.outcome = outcome;
  next.first_knob = 0;
  next.random = visit.random.fork(outcome);
  return next;
}

}  // namespace ketjit::runtime
