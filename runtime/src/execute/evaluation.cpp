#include "execute/evaluation.hpp"

#include <algorithm>
#include <utility>

#include "execute/estimates.hpp"
#include "execute/survey.hpp"
#include "program/transcriber.hpp"
#include "support/error.hpp"
#include "support/interrupt.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime {

Evaluation::Evaluation(const Setup& setup, Simulator& simulator, Random random, Results results,
                       bool every_component)
    : setup_(setup),
      simulator_(simulator),
      viewer_(simulator.as_viewer()),
      results_(std::move(results)),
      path_(setup),
      states_(setup, simulator, path_, agenda_),
      shots_(setup, random),
      shifts_(setup, results_.may_be_wanted(), every_component),
      branching_(setup, states_, shots_, agenda_),
      rounds_(setup) {}

bool Evaluation::record(Interpreter& interpreter, std::span<const int64_t> gradient_offsets) {
  Segment& segment = path_.last_segment();
  // Most segments are short, and growing their lists from nothing would take much of their time.
  const Program& program = interpreter.bound().program;
  segment.values.reserve(std::min<size_t>(program.parts.size(), 16));
  path_.recorder().reserve(std::min<size_t>(program.instructions.size() + 2, 16));
  GatheredSlots slots(interpreter.bound().banks, gradient_offsets, segment.values, segment.windows);
  while (true) {
    const Stop stop = transcribe(interpreter, slots, path_.recorder());
    if (stop == Stop::kMeasurement) return true;
    states_.bound_tape();
    if (stop == Stop::kEnd) return false;
    slots.resume();
  }
}

void Evaluation::close() {
  path_.close();
  if (path_.last_segment().stretch->measurement) states_.bound_tape();
}

void Evaluation::copy_results(std::span<const std::span<double>> outputs) const {
  if (!viewer_) return results_.copy_to(outputs);
  for (const std::span<double> output : outputs) std::ranges::fill(output, 0.0);
}

Action Evaluation::proceed(bool is_waiting) {
  while (!agenda_.empty() || start_pass()) {
    check_interrupt();
    Visit& next = agenda_.back();
    if (!path_.holds(next.depth, next.outcome)) {
      if (path_.has_gradient(next.depth)) return Action::kReplay;
      path_.branch(next.depth, next.after, next.outcome);
      return Action::kRun;
    }
    Visit visit = std::move(next);
    agenda_.pop_back();
    process(std::move(visit), is_waiting);
    if (states_.forgets()) path_.forget();
  }
  simulator_.flush();
  if (path_.has_gradient(0)) return Action::kReplay;
  if (setup_.shots > 0 && shifts_.roots()[0].is_plain() && !viewer_) shots_.finish(results_);
  return Action::kDone;
}

bool Evaluation::start_pass() {
  if (next_root_ == 1 && viewer_) return false;
  if (next_root_ == 1 && !first_root_ended_) end_first_root();
  if (next_root_ == shifts_.roots().size()) {
    if (!rounds_.advance()) return false;
    shots_.start_round(rounds_);
    results_.keep();
    next_root_ = 0;
    first_root_ended_ = false;
  }
  Visit& visit = agenda_.emplace_back();
  visit.experiment = std::make_shared<Experiment>(shifts_.roots()[next_root_++]);
  shots_.start(visit);
  return true;
}

void Evaluation::end_first_root() {
  if (!setup_.draws()) {
    if (!reached_end_ && branching_.has_rejected()) branching_.fail_on_postselection();
  } else if (shifts_.roots()[0].is_plain()) {
    const Attempts::Verdict verdict = shots_.end_pass();
    if (verdict == Attempts::Verdict::kImpossible) branching_.fail_on_postselection();
    if (verdict == Attempts::Verdict::kAgain) {
      results_.clear();
      next_root_ = 0;
      return;
    }
  }
  first_root_ended_ = true;
}

void Evaluation::process(Visit visit, bool is_waiting) {
  if (viewer_) return survey(visit, *viewer_, path_, agenda_);
  const Stretch& stretch = *path_.segment(visit.depth).stretch;
  if (!stretch.measurement) results_.expect(stretch);
  if (stretch.measurement && setup_.one_branch && setup_.differentiates()) {
    fail_at(stretch.measurement->site,
            "This circuit follows one random branch of its measurements, so it has no derivative. "
            "Return statistics, such as an expectation value, over all the branches.");
  }
  if (visit.experiment->open != 0 && !visit.is_rejected) {
    Shifts::spawn(visit, states_.prepared(visit.depth).shiftable->knobs(), agenda_);
  }
  if (stretch.measurement) return branching_.split(visit, is_waiting);
  if (visit.is_rejected) return;
  end_branch(visit);
  // The path may leave this branch, and with it the readouts and the gradient.
  if (visit.after) simulator_.flush();
}

void Evaluation::end_branch(Visit& visit) {
  const Experiment& experiment = *visit.experiment;
  reached_end_ |= experiment.shifts.empty() && visit.is_possible;
  const Segment& segment = states_.prepared(visit.depth);
  // Another shift may split where this one has not.
  rounds_.plan(segment.stretch->readouts,
               visit.has_split || (visit.after && !experiment.is_plain()));
  if (experiment.is_plain()) {
    Query query{segment.stretch->readouts, segment.values.component(0).data(), {}};
    if (setup_.draws() && !shots_.accept(visit, query)) return;
    if (setup_.shots == 0 && !setup_.shifts() && segment.legs.empty()) return read_exactly(visit);
    query.results.assign(results_.totals().begin(), results_.totals().end());
    shots_.deal(visit, query);
    return answer(visit, query);
  }
  const auto reading = std::make_shared<Reading>(experiment, path_, visit.depth, results_);
  if (!reading->is_needed()) return;
  reading->query().shots = visit.shots;
  shots_.deal(visit, reading->query());
  const double factor = setup_.shots > 0 ? visit.acceptance / static_cast<double>(setup_.shots) : 1;
  answer(visit, reading->query());
  simulator_.when_answered([reading, factor] { reading->credit(factor); });
}

// Without shots or shifts, the state carries the derivatives.
void Evaluation::read_exactly(Visit& visit) {
  const std::shared_ptr<SimulatedState> state = states_.simulate(visit);
  const Segment& segment = path_.segment(visit.depth);
  const bool normalises = setup_.one_branch && visit.after;
  if (normalises && setup_.has(Feature::kSnapshots)) state->normalise();
  state->read(segment.prepared, segment.values.parameters(), results_.totals(),
              visit.random.fork(2));
  if (normalises && !setup_.has(Feature::kSnapshots)) {
    simulator_.flush();
    results_.normalise(*segment.stretch, visit.weight);
  }
  if (setup_.pull) states_.pull(*state, visit.depth, results_.cotangents());
}

void Evaluation::answer_in_legs(Visit& visit, const Query& query) {
  const Values& values = path_.segment(visit.depth).values;
  const bool is_exact = setup_.shots == 0 && !setup_.shifts();
  const Parameters parameters = is_exact ? values.parameters() : Parameters{0, {query.values}};
  uint64_t legs = 0;
  const auto read = [&](const std::shared_ptr<SimulatedState>& state, const Query& part) {
    const Random random = visit.random.fork(2).fork(legs++);
    if (setup_.shots > 0) {
      require_memory(simulator_.bytes(0, false), "A snapshot with shots");
      return estimate(part, setup_.wires, simulator_, state->copy(), random, rounds_);
    }
    if (setup_.one_branch && visit.after) state->normalise();
    state->read(simulator_.prepare({.readouts = part.readouts}), parameters, part.results, random);
  };
  const std::shared_ptr<SimulatedState> state = states_.simulate(visit, query, read);
  if (is_exact && setup_.pull) states_.pull(*state, visit.depth, results_.cotangents());
}

void Evaluation::answer(Visit& visit, const Query& query) {
  if (!path_.segment(visit.depth).legs.empty()) return answer_in_legs(visit, query);
  std::shared_ptr<SimulatedState> state = states_.simulate(visit);
  const Random random = visit.random.fork(2);
  if (setup_.shots > 0) {
    return estimate(query, setup_.wires, simulator_, std::move(state), random, rounds_);
  }
  Segment& segment = path_.segment(visit.depth);
  const bool are_its_own = query.readouts.data() == segment.stretch->readouts.data();
  std::shared_ptr<const Prepared> readouts = are_its_own ? segment.prepared_readouts : nullptr;
  if (!readouts) readouts = simulator_.prepare({.readouts = query.readouts});
  if (are_its_own) segment.prepared_readouts = readouts;
  state->read(readouts, {0, {query.values}}, query.results, random);
}

}  // namespace ketjit::runtime
