// Readouts that come before the end of their stretch.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "execute/query.hpp"
#include "simulators/simulator.hpp"

namespace ketjit::runtime {

// The operations of a stretch from one snapshot to the next, or to the end.
struct Leg {
  int64_t later;  // As that of the readouts that follow it.
  std::shared_ptr<const Prepared> prepared;
};

// `whole` has the stretch's operations, or those that a `Shiftable` has made of them.
std::vector<Leg> prepare_legs(const Simulator& simulator, const Stretch& stretch, Blueprint whole);

// The part of a query that is asked after each leg.
class LegQueries {
 public:
  explicit LegQueries(const Query& query);

  // The legs come in order. Its readouts last until the next call.
  Query after(const Leg& leg);

 private:
  const Query& query_;
  std::vector<size_t> waiting_;  // The next comes last.
  std::vector<Readout> readouts_;
};

}  // namespace ketjit::runtime
