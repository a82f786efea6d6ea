#include "execute/snapshots.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ketjit::runtime {

std::vector<Leg> prepare_legs(const Simulator& simulator, const Stretch& stretch, Blueprint whole) {
  const std::span<const Operation> recorded = stretch.operations;
  const bool are_joined = whole.operations.size() != recorded.size();
  std::vector<Leg> legs;
  size_t start = 0;
  for (const int64_t later : pauses_of(stretch.readouts)) {
    const auto own = recorded.subspan(start, recorded.size() - later - start);
    const size_t count = own.size() - are_joined * std::ranges::count_if(own, &Operation::merged);
    legs.push_back({later, simulator.prepare({whole.operations.first(count),
                                              {},
                                              whole.slots,
                                              std::exchange(whole.after, nullptr)})});
    whole.operations = whole.operations.subspan(count);
    start += own.size();
  }
  return legs;
}

LegQueries::LegQueries(const Query& query) : query_(query), waiting_(query.readouts.size()) {
  std::iota(waiting_.begin(), waiting_.end(), 0);
  // The last one is read first, and of those at one place the first of the query.
  std::ranges::sort(waiting_, {}, [&](size_t i) { return std::pair(query.readouts[i].later, ~i); });
}

Query LegQueries::after(const Leg& leg) {
  Query part{{}, query_.values, {}, query_.shots, query_.first_row, query_.shares};
  readouts_.clear();
  while (!waiting_.empty() && query_.readouts[waiting_.back()].later == leg.later) {
    readouts_.emplace_back(query_.readouts[waiting_.back()]).later = 0;
    part.results.push_back(query_.results[waiting_.back()]);
    waiting_.pop_back();
  }
  part.readouts = readouts_;
  return part;
}

}  // namespace ketjit::runtime
