// The ways in which an evaluation gets its segments.
#pragma once

#include <memory>
#include <span>

#include "execute/evaluation.hpp"
#include "execute/unrolled.hpp"

namespace ketjit::runtime {

// These two run it to its end. With `pull`, they add the last component of the gradient of all the
// reals of banks 1 and up.

// The runtime runs the program by itself, and resumes each branch from its measurement.
void run_program(Evaluation& evaluation, const Setup& setup, const BoundProgram& bound,
                 std::span<double> gradient);
void run_unrolled(Evaluation& evaluation, const Setup& setup,
                  const std::shared_ptr<const Unrolled>& unrolled, std::span<const BankRow> banks,
                  std::span<double> gradient);

// The compiled program records its circuit table by table. For a branch that has parted from the
// tape, it runs again from its start, and is led there by the outcomes.
class TableFeed {
 public:
  // The first action is kRun.
  explicit TableFeed(Evaluation& evaluation);

  Action action() const { return action_; }

  // Whether the run is still on the part of the tape that is there. Its tables are then not needed.
  bool is_retracing() const;
  int retrace_measurement() { return evaluation_.path().outcomes()[measurements_seen_++]; }

  // Appends a table to the run. Returns the outcome of its measurement, or 0.
  int record(const BoundProgram& table, bool measures);
  // The program has done what was asked.
  Action advance();

 private:
  Evaluation& evaluation_;
  Action action_;
  size_t measurements_seen_ = 0;
  std::vector<int64_t> offsets_;  // Of the banks of the table that is being recorded.
};

}  // namespace ketjit::runtime
