#include "walk/walk.hpp"

#include <algorithm>
#include <bit>
#include <string>
#include <utility>

#include "support/error.hpp"
#include "support/interrupt.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

enum Stream : uint64_t { kSubset = 16, kOrder };

// A generous figure for an operation on the tape, in a joined branch and in a plan.
constexpr double kBytesPerOperation = 600;

}  // namespace

void check_feasible(const Settings& settings) {
  if (settings.device != 0 && find_device(settings.device)->role != Device::Role::kRuns) return;
  if (settings.differentiates() && !settings.shifts() && !settings.is_exact_simulation()) {
    fail(
        "The adjoint method needs a built-in simulator without shots. Use the parameter-shift "
        "rule.");
  }
  if (settings.device != 0) return;
  const Register& reg = settings.reg;
  double bytes = settings.shifts() ? bytes_needed(reg, 0, false)
                                   : bytes_needed(reg, settings.order, settings.pull);
  if (!fits_in_memory(bytes)) {
    require_memory(bytes, std::string(reg.mixed ? "A density matrix" : "A state vector") + " of " +
                              std::to_string(reg.wires) + " wires" +
                              (settings.differentiates() ? ", with its derivative," : ""));
  }
}

Walk::Walk(const Settings& settings, Random random, Results results, bool every_component)
    : settings_(settings),
      random_(random),
      results_(std::move(results)),
      path_(settings, [this] { bound_tape(false); }),
      attempts_(settings.one_branch ? 1 : settings.shots, random.fork(kSubset)) {
  if (settings.device != 0) batch_.emplace(settings);
  const unsigned last = settings.components() - 1;
  if (!settings.shifts() || !settings.pull || results_.may_be_wanted()) {
    roots_.emplace_back().open = settings.shifts() ? last : 0;
  }
  for (unsigned c = every_component ? 0 : last; settings.shifts() && settings.pull && c <= last;
       ++c) {
    Experiment& root = roots_.emplace_back();
    root.open = c | kGradientDirection;
    root.component = static_cast<int>(c);
  }
  proceed();
}

int Walk::record(const Table& table, bool measures) {
  if (action_ != Action::kRun) malformed("a table is recorded outside a run");
  if (path_.record(table) != measures) malformed("a table's MEASURE is missing or not announced");
  bound_tape(true);
  if (!measures) return 0;
  proceed();
  return path_.last_outcome();
}

Action Walk::advance() {
  if (action_ == Action::kDone) malformed("a finished circuit is advanced");
  if (action_ == Action::kRun) path_.end_run();
  if (action_ == Action::kReplay) path_.clear_gradient();
  return action_ = proceed();
}

Action Walk::advance(std::shared_ptr<const Circuit> circuit, std::span<const BankRow> banks) {
  path_.end_run(std::move(circuit), banks);
  return action_ = proceed();
}

void Walk::copy_results(std::span<const std::span<double>> outputs) const {
  if (!only_shows()) return results_.copy_to(outputs);
  for (const std::span<double> output : outputs) std::ranges::fill(output, 0.0);
}

// While the circuit waits at a measurement, the top of the stack is one of its outcomes. And the
// way to any visit's measurement stays on the path, since the visits above it lie beyond that.
Action Walk::proceed() {
  while (!stack_.empty() || start_pass()) {
    check_interrupt();
    Visit& next = stack_.back();
    if (!path_.holds(next.depth, next.outcome)) {
      if (path_.has_gradient(next.depth)) return Action::kReplay;
      path_.branch(next.depth, next.after.get(), next.outcome);
      return Action::kRun;
    }
    Visit visit = std::move(next);
    stack_.pop_back();
    process(std::move(visit));
    if (forgets_) path_.forget();
  }
  if (batch_) batch_->run();
  if (path_.has_gradient(0)) return Action::kReplay;
  if (settings_.shots > 0 && roots_[0].is_plain() && !only_shows()) {
    const double probability = settings_.one_branch ? 1 : acceptance_ * attempts_.rate();
    results_.finish_shots(probability, random_.fork(kOrder));
  }
  return Action::kDone;
}

bool Walk::start_pass() {
  if (next_root_ == 1 && only_shows()) return false;
  if (next_root_ == 1 && !first_root_ended_) end_first_root();
  if (next_root_ == roots_.size()) return false;
  Visit& visit = stack_.emplace_back();
  visit.experiment = std::make_shared<Experiment>(roots_[next_root_++]);
  // Each order of derivative has its own samples. Forward and reverse mode share theirs.
  const unsigned open = visit.experiment->open;
  visit.random = random_.fork(std::popcount(open)).fork(open ? 0 : attempts_.round());
  visit.shots = open ? settings_.shots : attempts_.trials();
  return true;
}

void Walk::end_first_root() {
  if (!is_sampled()) {
    if (!reached_end_ && rejecting_) fail_on_postselection();
  } else if (roots_[0].is_plain()) {
    const Attempts::Verdict verdict = attempts_.end_pass();
    if (verdict == Attempts::Verdict::kImpossible) fail_on_postselection();
    if (verdict == Attempts::Verdict::kAgain) {
      results_.clear();
      next_root_ = 0;
      return;
    }
  }
  first_root_ended_ = true;
}

void Walk::process(Visit visit) {
  const Circuit& circuit = *path_.segment(visit.depth).circuit;
  if (circuit.measurement && batch_) {
    batch_->check(*circuit.measurement, visit.depth, visit.experiment->branches);
  }
  if (only_shows()) return show(visit);
  if (!circuit.measurement) results_.expect(circuit);
  if (circuit.measurement && settings_.one_branch && settings_.differentiates()) {
    fail_at(circuit.measurement->site,
            "This circuit follows one random branch of its measurements, so it has no derivative. "
            "Return statistics, such as an expectation value, over all the branches.");
  }
  if (visit.experiment->open != 0 && !visit.is_rejected) start_shifted(visit);
  if (circuit.measurement) {
    split(visit);
  } else if (!visit.is_rejected) {
    end_branch(visit);
  }
}

void Walk::start_shifted(const Visit& visit) {
  const std::vector<Knob>& knobs = prepared(visit.depth).shiftable->knobs();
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
      if (run.directions & kGradientDirection) child->target = child->shifts.back();
      Visit& shifted = stack_.emplace_back(visit);
      shifted.experiment = std::move(child);
      shifted.first_knob = knob + 1;
      shifted.random =
          visit.random.fork(16 + knob).fork(2 * term + (shifted.experiment->open != 0));
    }
  }
}

// Simulates and drops what the tape has gathered, or where it must be kept, checks its length.
void Walk::bound_tape(bool between_tables) {
  const int64_t operations = path_.operations(), reals = path_.reals();
  if (between_tables && operations < limits::kFlushOperations && reals < limits::kFlushReals) {
    return;
  }
  Recorder& recorder = path_.recorder();
  const bool is_kept = settings_.pull || settings_.shifts() || batch_ || pinned_;
  if (!is_kept && recorder.is_settled()) {
    Segment& segment = path_.last_segment();
    forgets_ = true;
    if (segment.circuit || !recorder.circuit().readouts.empty()) return;
    check_values(recorder.circuit(), segment.values);
    Visit& visit = stack_.back();
    State state = take_state(visit);
    state.apply(*make_plan(settings_.reg, recorder.circuit().operations, {}),
                segment.values.parameters());
    visit.state = std::make_shared<State>(std::move(state));
    recorder.drop_operations();
    if (between_tables) segment.values.clear();
    path_.forget();
    return;
  }
  const char* const reason = !is_kept                     ? "inside adjoint"
                             : settings_.differentiates() ? "with a derivative"
                             : batch_                     ? "on this device"
                                                          : "with so large a state";
  if (operations >= limits::kOperations || reals > limits::kReals) {
    fail("The circuit is too long: ", reason, " it may have at most ", limits::kOperations,
         " gates and ", limits::kReals, " parameters.");
  }
  const double bytes = kBytesPerOperation * static_cast<double>(operations) +
                       sizeof(double) * 3.0 * settings_.components() * static_cast<double>(reals);
  if (bytes >= static_cast<double>(next_memory_check_)) {
    next_memory_check_ = static_cast<int64_t>(1.25 * bytes);
    require_memory(bytes, std::string("The circuit is too long: ") + reason + " its tape");
  }
}

}  // namespace ketjit::runtime
