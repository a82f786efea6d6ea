#include "execute/shifts.hpp"

#include <utility>

namespace ketjit::runtime {

Shifts::Shifts(const Setup& setup, bool wants_results, bool every_component) {
  const unsigned last = setup.components() - 1;
  const bool pulls = setup.shifts() && setup.pull;
  if (!pulls || wants_results) roots_.emplace_back().open = setup.shifts() ? last : 0;
  for (unsigned c = every_component ? 0 : last; pulls && c <= last; ++c) {
    Experiment& root = roots_.emplace_back();
    root.open = c | kGradientDirection;
    root.component = static_cast<int>(c);
  }
}

void Shifts::spawn(const Visit& visit, const std::vector<Knob>& knobs, Agenda& agenda) {
  const Experiment& parent = *visit.experiment;
  for (size_t knob = knobs.size(); knob-- > visit.first_knob;) {
    unsigned directions = 0;
    uint64_t term = 0;
    for (const ShiftedRun& run : shifted_runs(knobs[knob], parent.open)) {
      term = std::exchange(directions, run.directions) == run.directions ? term + 1 : 0;
      auto child = std::make_shared<Experiment>(parent);
      child->open &= ~run.directions;
      child->shifts.push_back({visit.depth, knob, run.shift});
      child->weight *= run.weight;
      child->branches = 1;
      child->undealt.clear();
      if (run.directions & kGradientDirection) child->target = child->shifts.back();
      Visit& shifted = agenda.emplace_back(visit);
      shifted.experiment = std::move(child);
      shifted.first_knob = knob + 1;
      shifted.random =
          visit.random.fork(16 + knob).fork(2 * term + (shifted.experiment->open != 0));
    }
  }
}

}  // namespace ketjit::runtime
