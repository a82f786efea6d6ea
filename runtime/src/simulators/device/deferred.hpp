// One branch of a circuit, for a device that only measures at the end.
//
// The gates of the branch are applied whatever the outcomes, and only the part of the results that
// has the branch's outcomes is kept. An outcome stays on its own wire, unless a later gate would
// change it there. Then it is first copied to a spare wire.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "simulators/device/request.hpp"

namespace ketjit::runtime {

// The bit that each of some wires has at the end of the branch.
using Conditions = std::map<int, int>;

// Replaces the projections. Spare wires are those below `wires` that are neither used nor `read`.
// Returns nothing if there are too few.
std::optional<Conditions> defer_measurements(std::vector<Operation>& operations,
                                             std::span<const int> read, int wires);

// Some wires followed by the other wires of the conditions.
class ConditionedWires {
 public:
  ConditionedWires(std::vector<int> wires, const Conditions& conditions);

  const std::vector<int>& all() const { return all_; }

  // For a basis state of the first wires, the one of all that meets the conditions, or -1.
  int64_t extend(int64_t index) const;

  // Whether a row with the bits of all the wires meets them.
  bool admits(const double* bits) const;

 private:
  std::vector<int> all_;
  size_t first_;
  std::vector<std::pair<size_t, int>> bits_;  // By position.
};

// Appends the words whose sum is P word P, where P projects on the conditions.
void add_conditioned(WeightedWord word, const Conditions& conditions,
                     std::vector<WeightedWord>& words);

}  // namespace ketjit::runtime
