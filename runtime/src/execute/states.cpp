#include "execute/states.hpp"

#include <algorithm>
#include <string>

#include "support/error.hpp"
#include "support/limits.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

// A generous figure for an operation on the tape, in a joined branch and in a plan.
constexpr double kBytesPerOperation = 600;

std::vector<double> shifted_values(const Segment& segment, const Experiment& experiment,
                                   int64_t depth) {
  std::vector<double> values = segment.shiftable->values();
  for (const Experiment::Shift& shift : experiment.shifts) {
    if (shift.depth == depth) segment.shiftable->shift(shift.knob, shift.amount, values);
  }
  return values;
}

}  // namespace

Segment& States::prepared(int64_t depth) {
  Segment& segment = path_.segment(depth);
  if (segment.prepared) return segment;
  const Stretch& stretch = *segment.stretch;
  Blueprint blueprint{stretch.operations, {}, segment.values.size(), stretch.after};
  if (setup_.shifts()) {
    const Shiftable& shiftable = segment.shiftable.emplace(setup_, stretch, segment.values);
    blueprint.operations = shiftable.operations();
    blueprint.slots = std::ssize(shiftable.values());
  } else if (setup_.shots == 0) {
    blueprint.readouts = stretch.readouts;
  }
  if (has_early_readouts(stretch)) segment.legs = prepare_legs(simulator_, stretch, blueprint);
  segment.prepared = simulator_.prepare(blueprint);
  return segment;
}

void States::apply(SimulatedState& state, const Experiment& experiment, int64_t depth) {
  const Segment& segment = prepared(depth);
  if (!segment.shiftable) return state.apply(*segment.prepared, segment.values.parameters());
  state.apply(*segment.prepared, {0, {shifted_values(segment, experiment, depth).data()}});
}

// The state at the start of the visit's segment.
std::shared_ptr<SimulatedState> States::take(Visit& visit) {
  std::shared_ptr<SimulatedState> state = std::move(visit.state);
  if (!state) {
    state = simulator_.start(order());
    for (int64_t depth = 0; depth < visit.depth; ++depth) {
      apply(*state, *visit.experiment, depth);
      if (setup_.draws() && setup_.has(Feature::kSnapshots)) state->normalise();
    }
    return state;
  }
  if (state.use_count() == 1) return state;
  // A snapshot saves simulating the path again, so it is kept while memory is ample.
  const double bytes = simulator_.bytes(order(), setup_.pull && !setup_.shifts());
  if (forgets_) require_memory(bytes, "Another branch of this circuit");
  if (forgets_ || fits_in_memory(3 * bytes)) return state->copy();
  for (Visit& other : agenda_) {
    if (other.state == state) other.state = nullptr;
  }
  pinned_ = true;
  return state;
}

std::shared_ptr<SimulatedState> States::simulate(Visit& visit) {
  std::shared_ptr<SimulatedState> state = take(visit);
  apply(*state, *visit.experiment, visit.depth);
  return state;
}

std::shared_ptr<SimulatedState> States::simulate(Visit& visit, const Query& query,
                                                 const Answer& answer) {
  std::shared_ptr<SimulatedState> state = take(visit);
  const Segment& segment = prepared(visit.depth);
  std::vector<double> shifted;
  if (segment.shiftable) shifted = shifted_values(segment, *visit.experiment, visit.depth);
  const Parameters parameters =
      segment.shiftable ? Parameters{0, {shifted.data()}} : segment.values.parameters();
  LegQueries queries(query);
  for (const Leg& leg : segment.legs) {
    state->apply(*leg.prepared, parameters);
    const Query part = queries.after(leg);
    if (std::ranges::any_of(part.results, std::identity{})) answer(state, part);
  }
  return state;
}

void States::pull(SimulatedState& state, int64_t depth, std::span<const double* const> cotangents) {
  if (std::ranges::all_of(cotangents, std::logical_not{})) return;
  if (depth == 0) {
    Segment& segment = path_.segment(0);
    return state.pull(*segment.prepared, segment.values, cotangents,
                      {segment.gradient(0), setup_.order > 0 ? segment.gradient(1) : nullptr});
  }
  const auto [whole, values] = path_.joined(depth);
  std::array<std::vector<double>, 2> gradients;
  for (int c = 0; c < setup_.components(); ++c) gradients[c].resize(values.size());
  state.pull(*simulator_.prepare({whole.operations, whole.readouts, values.size()}), values,
             cotangents, {gradients[0].data(), gradients[1].data()});
  for (int c = 0; c < setup_.components(); ++c) {
    const double* next = gradients[c].data();
    for (int64_t i = 0; i <= depth; ++i) {
      Segment& segment = path_.segment(i);
      double* const gradient = segment.gradient(c);
      for (int64_t slot = 0; slot < segment.values.size(); ++slot) gradient[slot] += *next++;
    }
  }
}

std::array<double, 2> States::weigh_for_gradient(int64_t depth, int wire) {
  std::vector<Simulator::Applied> branch;
  for (int64_t i = 0; i <= depth; ++i) {
    const Segment& segment = prepared(i);
    branch.push_back({*segment.prepared, segment.values});
  }
  return simulator_.weigh_for_gradient(branch, wire);
}

void States::bound_tape() {
  if (path_.operations() < limits::kFlushOperations && path_.reals() < limits::kFlushReals) return;
  if (setup_.pull || setup_.shifts()) return check_tape("with a derivative");
  if (!setup_.has(Feature::kSnapshots)) return check_tape("on this device");
  if (pinned_) return check_tape("with so large a state");
  if (!path_.recorder().is_settled()) return check_tape("inside adjoint");
  if (!path_.recorder().stretch().snapshots.empty()) return check_tape("with snapshots");
  flush_tape();
}

void States::flush_tape() {
  forgets_ = true;
  Segment& segment = path_.last_segment();
  const Stretch& recorded = path_.recorder().stretch();
  if (segment.stretch || !recorded.readouts.empty()) return;
  check_values(recorded, segment.values);
  Visit& visit = agenda_.back();
  visit.state = take(visit);
  visit.state->apply(
      *simulator_.prepare({recorded.operations, {}, segment.values.size(), recorded.after}),
      segment.values.parameters());
  path_.recorder().take_operations();
  segment.values.clear();
  path_.forget();
}

void States::check_tape(const char* reason) {
  const int64_t operations = path_.operations(), reals = path_.reals();
  if (operations >= limits::kOperations || reals > limits::kReals) {
    fail("The circuit is too long: ", reason, " it may have at most ", limits::kOperations,
         " gates and ", limits::kReals, " parameters.");
  }
  const double bytes = kBytesPerOperation * static_cast<double>(operations) +
                       sizeof(double) * 3.0 * setup_.components() * static_cast<double>(reals);
  if (bytes >= static_cast<double>(next_memory_check_)) {
    next_memory_check_ = static_cast<int64_t>(1.25 * bytes);
    require_memory(bytes, std::string("The circuit is too long: ") + reason + " its tape");
  }
}

}  // namespace ketjit::runtime
