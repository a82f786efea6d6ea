#include "simulators/dense/engine/planner/planner.hpp"

#include <algorithm>
#include <deque>
#include <iterator>
#include <map>

#include "simulators/dense/engine/backend.hpp"
#include "simulators/dense/engine/threads.hpp"

namespace ketjit {

Mask Geometry::flipped() const {
  Mask all = 0;
  for (Mask flip : flips) all |= flip;
  return all;
}

Mask Geometry::support() const {
  Mask all = flipped() | sign;
  for (Mask row : rows) all |= row;
  for (const Condition& condition : conditions) all |= condition.mask;
  return all;
}

bool Cluster::fragile() const {
  return std::ranges::any_of(effects, [](const Effect* a) { return a->lossy || !a->piece; });
}

Form Cluster::form() const {
  Forms forms = 0xff;
  for (const Effect* effect : effects) forms &= effect->piece ? effect->piece->forms : 0;
  for (Form form : {kReal, kCross, kQuaternion}) {
    if (forms >> form & 1) return form;
  }
  return kComplex;
}

bool Cluster::relabels(const Layout& layout) const {
  return settings().fusion && effects.size() == 1 && effects.front()->affine() &&
         geometry.support() % bit(layout.lane_bits) == 0;
}

Schedule make_schedule(const Layout& layout, std::span<const Operation> operations,
                       std::span<const Readout> readouts) {
  Schedule schedule(layout);
  const int fitting = std::bit_width(settings().tile_bytes / layout.pack_bytes) - 1;
  schedule.tile_bits = std::min(layout.pack_bits, std::max(fitting, kMaxMatrixBits + 1));
  schedule.run_bits = std::countr_zero(kRunBytes / layout.pack_bytes);
  const bool tiled = schedule.tile_bits < layout.pack_bits;
  schedule.run_bits = std::min(schedule.run_bits, schedule.tile_bits - tiled * kMaxMatrixBits);

  // No pass reaches across a readout. Each batch becomes one pass, and points at its effects.
  std::deque<std::vector<Effect>> legs;
  std::vector<Batch> batches;
  std::map<int64_t, size_t> passes_before;
  for (const int64_t later : pauses_of(readouts)) {
    std::vector<Effect>& effects = legs.emplace_back(
        lower(layout.reg, operations.first(operations.size() - later), schedule.summands));
    operations = operations.last(later);
    poll();
    if (settings().fusion) cancel_conjugations(effects);
    poll();
    std::vector<Cluster> clusters = fuse(layout, effects);
    poll();
    std::ranges::move(tile(schedule, std::move(clusters)), std::back_inserter(batches));
    passes_before[later] = batches.size();
  }
  encode(schedule, batches);
  for (const Readout& readout : readouts) {
    schedule.passes_before.push_back(passes_before[readout.later]);
    schedule.observables.push_back(layout.reg.mixed ? Observable{}
                                                    : group_terms(layout, readout.terms));
  }
  return schedule;
}

}  // namespace ketjit
