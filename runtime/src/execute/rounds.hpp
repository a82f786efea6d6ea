// Each basis has shots of its own from the start of the circuit, as on a device.
//
// Bases that shared a branch would share its outcomes, and on pure states also the noise that led
// to them. So a circuit that splits is walked in rounds. The first serves one basis, and shows how
// many there are. Where a branch is one state, the second takes the shots of all the others
// together, and deals them out at the end of each branch. Elsewhere each has a round.
#pragma once

#include <optional>
#include <span>

#include "program/operation.hpp"
#include "program/setup.hpp"

namespace ketjit::runtime {

class Rounds {
 public:
  explicit Rounds(const Setup& setup) : setup_(setup) {}

  // From the first branch that ends. Later calls do nothing.
  void plan(std::span<const Readout> readouts, bool may_have_split);

  // Returns false after the last.
  bool advance();
  size_t current() const { return current_; }
  // How many times the circuit's shots this round takes.
  size_t width() const { return width_; }

  // The first round has the computational basis, and all that is not a basis.
  bool is_first() const { return current_ == 0; }
  // Which share of this round's shots that one of the other bases gets, if any.
  std::optional<size_t> share_of(size_t basis) const;

 private:
  const Setup& setup_;
  bool is_planned_ = false;
  size_t count_ = 1;  // The sets of shots. This round has `width_` of them, from `current_` on.
  size_t current_ = 0, width_ = 1;
  size_t first_turned_ = 0;  // The set of the first basis that is not computational.
};

}  // namespace ketjit::runtime
