// The walk's states: how a visit gets one, and what is read from it at the end of a branch.
#include <algorithm>

#include "support/memory.hpp"
#include "walk/sampling.hpp"
#include "walk/walk.hpp"

namespace ketjit::runtime {
namespace {

void normalise(State& state) {
  const auto [zero, one] = state.weights(0);
  if (zero + one > 0) state.scale(1 / (zero + one));
}

}  // namespace

Segment& Walk::prepared(int64_t depth) {
  Segment& segment = path_.segment(depth);
  const Circuit& circuit = *segment.circuit;
  if (settings_.shifts() && !segment.shiftable && !only_shows()) {
    segment.shiftable.emplace(settings_, circuit, segment.values);
  }
  if (segment.plan || batch_) return segment;
  if (segment.shiftable) {
    segment.plan = make_plan(settings_.reg, segment.shiftable->operations(), {});
  } else if (settings_.shots > 0) {
    segment.plan = make_plan(settings_.reg, circuit.operations, {});
  } else {
    segment.plan = make_plan(settings_.reg, circuit.operations, circuit.readouts);
  }
  return segment;
}

std::vector<double> Walk::shifted_values(const Experiment& experiment, int64_t depth) {
  const Segment& segment = prepared(depth);
  if (!segment.shiftable) return segment.values.component(0);
  std::vector<double> values = segment.shiftable->values();
  for (const Experiment::Shift& shift : experiment.shifts) {
    if (shift.depth == depth) segment.shiftable->shift(shift.knob, shift.amount, values);
  }
  return values;
}

void Walk::apply(State& state, const Experiment& experiment, int64_t depth) {
  const Segment& segment = prepared(depth);
  if (!segment.shiftable) return state.apply(*segment.plan, segment.values.parameters());
  const std::vector<double> values = shifted_values(experiment, depth);
  state.apply(*segment.plan, {0, {values.data()}});
}

// The state at the start of the visit's segment.
State Walk::take_state(Visit& visit) {
  const std::shared_ptr<State> shared = std::move(visit.state);
  if (!shared) {
    State state(settings_.reg, state_order());
    for (int64_t depth = 0; depth < visit.depth; ++depth) {
      apply(state, *visit.experiment, depth);
      if (is_sampled()) normalise(state);
    }
    return state;
  }
  if (shared.use_count() == 1) return std::move(*shared);
  // A snapshot saves simulating the path again, so it is kept while memory is ample.
  const double bytes =
      bytes_needed(settings_.reg, state_order(), settings_.pull && !settings_.shifts());
  if (forgets_) require_memory(bytes, "Another branch of this circuit");
  if (forgets_ || fits_in_memory(3 * bytes)) return *shared;
  for (Visit& other : stack_) {
    if (other.state == shared) other.state = nullptr;
  }
  pinned_ = true;
  return std::move(*shared);
}

// The state at its end.
State Walk::simulate(Visit& visit) {
  State state = take_state(visit);
  apply(state, *visit.experiment, visit.depth);
  return state;
}

void Walk::answer(Visit& visit, const Query& query) {
  State state = simulate(visit);
  if (settings_.shots > 0) {
    if (choose_bases(query, settings_.reg.wires).size() > 1) {
      require_memory(bytes_needed(settings_.reg, 0, false), "Measuring in several bases");
    }
    return estimate(query, settings_.reg, std::move(state), visit.random.fork(2));
  }
  state.read(*make_plan(settings_.reg, {}, query.readouts), {0, {query.values}}, query.results);
}

void Walk::end_branch(Visit& visit) {
  const Experiment& experiment = *visit.experiment;
  reached_end_ |= experiment.shifts.empty() && visit.is_possible;
  const Segment& segment = prepared(visit.depth);
  std::shared_ptr<Reading> reading;
  Query plain;
  double factor = 1;
  if (experiment.is_plain()) {
    plain.first_row = attempts_.kept();
    if (is_sampled()) {
      plain.shots = attempts_.accept(visit.shots);
      if (plain.shots == 0) return;
      if (settings_.one_branch) plain.shots = settings_.shots;
      acceptance_ = visit.acceptance;
    }
    if (settings_.is_exact_simulation() && !settings_.shifts()) return end_exact_branch(visit);
    plain.readouts = segment.circuit->readouts;
    plain.values = segment.values.component(0).data();
    plain.results.assign(results_.totals().begin(), results_.totals().end());
  } else {
    reading = std::make_shared<Reading>(experiment, path_, visit.depth, results_);
    if (!reading->is_needed()) return;
    reading->query().shots = visit.shots;
    if (settings_.shots > 0) factor = visit.acceptance / static_cast<double>(settings_.shots);
  }
  const Query& query = reading ? reading->query() : plain;
  const auto credit = [reading, factor] {
    if (reading) reading->credit(factor);
  };
  if (!batch_) {
    answer(visit, query);
    return credit();
  }
  batch_->add(program(visit), visit.after.get(), query, visit.random.fork(2), credit);
  if (settings_.one_branch && settings_.shots == 0 && visit.after) {
    results_.normalise(*segment.circuit, visit.weight);
  }
}

void Walk::end_exact_branch(Visit& visit) {
  State state = simulate(visit);
  if (settings_.one_branch && visit.depth > 0) normalise(state);
  const Segment& segment = path_.segment(visit.depth);
  state.read(*segment.plan, segment.values.parameters(), results_.totals());
  if (settings_.pull) pull(std::move(state), visit.depth);
}

void Walk::pull(State state, int64_t depth) {
  if (std::ranges::all_of(results_.cotangents(), std::logical_not{})) return;
  if (depth == 0) {
    Segment& segment = path_.segment(0);
    return std::move(state).pull(
        *segment.plan, segment.values.parameters(), results_.cotangents(),
        {segment.gradient(0), settings_.order > 0 ? segment.gradient(1) : nullptr},
        segment.values.wanted().data());
  }
  const auto [circuit, values] = path_.joined(depth);
  std::array<std::vector<double>, 2> gradients;
  for (int c = 0; c < settings_.components(); ++c) gradients[c].resize(values.size());
  std::move(state).pull(*make_plan(settings_.reg, circuit.operations, circuit.readouts),
                        values.parameters(), results_.cotangents(),
                        {gradients[0].data(), gradients[1].data()}, values.wanted().data());
  for (int c = 0; c < settings_.components(); ++c) {
    const double* next = gradients[c].data();
    for (int64_t i = 0; i <= depth; ++i) {
      Segment& segment = path_.segment(i);
      double* const gradient = segment.gradient(c);
      for (int64_t slot = 0; slot < segment.values.size(); ++slot) gradient[slot] += *next++;
    }
  }
}

}  // namespace ketjit::runtime
