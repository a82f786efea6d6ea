#include "simulators/dense/engine/simulation.hpp"

#include <algorithm>
#include <cstring>

#include "simulators/dense/engine/wide.hpp"

namespace ketjit {
namespace {

bool has_marked_slot(const Schedule& schedule, const Step& step, const uint8_t* marks) {
  for (uint32_t f = 0; f < step.factors; ++f) {
    const Factor& factor = schedule.factors[step.first_factor + f];
    if (!factor.constant && any_marked(marks, factor.slot, 2 * factor.size)) return true;
    for (uint32_t s = 0; s < factor.summands; ++s) {
      if (any_marked(marks, schedule.summands[factor.first_summand + s].slot, 1)) return true;
    }
  }
  return false;
}

// Of the stops ahead, at which to keep the next checkpoint. With c checkpoints and r recomputations
// of each stretch, binomial(c + r, c) stops can be reversed, and this keeps r least.
size_t next_checkpoint(size_t ahead, size_t free) {
  double with_all = 1, with_one_less = 1;
  for (size_t r = 1; with_all < ahead + 1; ++r) {
    with_all = with_all * (free + 1 + r) / r;
    with_one_less = with_one_less * (free + r) / r;
  }
  return size_t(std::max(1.0, ahead + 1 - with_one_less));
}

}  // namespace

size_t checkpoint_limit(bool mixed, double bytes) {
  // A state vector is seldom irreversible, and a large one is recomputed from the start.
  const double budget = settings().checkpoint_bytes;
  const double least = mixed ? 3 : bytes <= 16 * budget;
  return size_t(std::clamp((mixed ? 2 : 0.125) * budget / bytes, least, 1024.0));
}

Simulation::Simulation(const Schedule& schedule, const Slots& slots, bool pulls)
    : schedule_(schedule), slots_(slots), pulls_(pulls) {
  const size_t steps = schedule.steps.size(), components = slots.components();
  const size_t table = schedule.packs * schedule.layout.pack_bytes;
  const size_t total = pulls * schedule.packs * 2 * schedule.layout.width * sizeof(double);
  memory_ = Buffer(components * (total + (1 + pulls) * table) + steps * (4 * sizeof(uint32_t) + 2));
  std::byte* room = memory_.data();
  const auto carve = [&](size_t bytes) { return std::exchange(room, room + bytes); };
  clear_bytes(room, components * total);
  for (size_t c = 0; pulls && c < components; ++c) {
    tables_.totals[c] = reinterpret_cast<double*>(carve(total));
  }
  for (size_t c = 0; c < components; ++c) {
    tables_.matrices[c] = carve(table);
    if (pulls) tables_.adjoints[c] = carve(table);
  }
  for (StepList* list : {&all_[0], &all_[1], &wanted_[0], &wanted_[1]}) {
    list->first = list->end = reinterpret_cast<uint32_t*>(carve(steps * sizeof(uint32_t)));
  }
  tables_.moving = reinterpret_cast<uint8_t*>(carve(steps));
  tables_.wanted = reinterpret_cast<uint8_t*>(carve(steps));
  classify_steps();
}

void Simulation::classify_steps() {
  // Coefficients last from run to run only if they are all held at once.
  const bool keeps = slots_.varying && schedule_.sections.size() == 1;
  first_wanted_step_ = schedule_.steps.size();
  for (uint32_t s = 0; s < schedule_.steps.size(); ++s) {
    const Step& step = schedule_.steps[s];
    const bool varying = !keeps || has_marked_slot(schedule_, step, slots_.varying);
    *all_[varying].end++ = s;
    tables_.wanted[s] = pulls_ && has_marked_slot(schedule_, step, slots_.wanted);
    if (!tables_.wanted[s]) continue;
    *wanted_[varying].end++ = s;
    first_wanted_step_ = std::min(first_wanted_step_, s);
  }
  for (const Pass& pass : schedule_.passes) {
    if (!pulls_ || first_wanted_step_ < pass.first_step + pass.steps) break;
    if (pass.wide && any_marked(slots_.wanted, pass.wide->slot, pass.wide->reals())) break;
    ++first_wanted_pass_;
  }
}

Binding Simulation::binding(const uint32_t* first, const uint32_t* end, bool varying) const {
  return {.schedule = &schedule_,
          .slots = &slots_,
          .steps = first,
          .count = size_t(end - first),
          .per_lane = varying && schedule_.layout.elements > 1,
          .matrices = tables_.matrices,
          .adjoints = tables_.adjoints,
          .moving = tables_.moving,
          .totals = tables_.totals};
}

void Simulation::bind(const Pass& pass) {
  if (bound_section_ == pass.section) return;
  const Backend& backend = *schedule_.layout.backend;
  if (!std::exchange(shared_bound_, true) && all_[0].first != all_[0].end) {
    backend.bind(binding(all_[0].first, all_[0].end, false));
  }
  const Section& section = schedule_.sections[pass.section];
  const uint32_t* first = std::lower_bound(all_[1].first, all_[1].end, section.first_step);
  const uint32_t* end = std::min<const uint32_t*>(first + section.steps, all_[1].end);
  if (first != end) backend.bind(binding(first, end, true));
  bound_section_ = pass.section;
}

void Simulation::forwards(const Pass& pass, Start start, Tangents& state) {
  if (pass.wide) return apply_wide(*pass.wide, slots_, state);
  bind(pass);
  run_forwards(schedule_, pass, tables_, start, state);
}

void Simulation::apply(Tangents& state, Start start) {
  bound_section_ = -1;
  for (const Pass& pass : schedule_.passes) forwards(pass, start, state);
}

void Simulation::start_run() {
  bound_section_ = -1;
  checkpoints_.clear();
  stops_.clear();
  if (pulls_) find_stops();
}

void Simulation::find_stops() {
  const Layout& layout = schedule_.layout;
  const auto unitary = [&](const Suspect& suspect) {
    const int64_t reals = int64_t{2} << suspect.bits * (suspect.diagonal ? 1 : 2);
    const int rows = any_marked(slots_.varying, suspect.slot, reals) ? layout.elements : 1;
    return std::all_of(slots_.values.begin(), slots_.values.begin() + rows, [&](const double* row) {
      return is_unitary(suspect, row, layout.reg.single);
    });
  };
  for (size_t p = first_wanted_pass_; p < schedule_.passes.size(); ++p) {
    const Pass& pass = schedule_.passes[p];
    if (pass.lossy || !std::ranges::all_of(pass.suspects, unitary)) stops_.push_back(p);
  }
}

void Simulation::run(Tangents& state) {
  start_run();
  running_ = true;
  restore(schedule_.passes.size(), state);
}

// Sets the state to the input of a pass, from the latest checkpoint.
void Simulation::restore(size_t target, Tangents& state) {
  size_t pass = checkpoints_.empty() ? 0 : checkpoints_.back().pass;
  if (checkpoints_.empty()) {
    state.reset();
  } else if (pass == target) {
    std::swap(state, checkpoints_.back().state);
    checkpoints_.pop_back();
  } else {
    state.assign(checkpoints_.back().state);
  }
  const Layout& layout = schedule_.layout;
  const size_t limit = checkpoint_limit(layout.reg.mixed, double(layout.bytes()) * state.count());
  while (pass < target) {
    const auto next = std::ranges::upper_bound(stops_, pass);
    const size_t between = std::ranges::lower_bound(stops_, target) - next;
    const size_t free = limit - checkpoints_.size();
    const size_t choice = between && free ? next_checkpoint(between + 1, free) : between + 1;
    const size_t until = choice <= between ? next[choice - 1] : target;
    for (; pass < until; ++pass) forwards(schedule_.passes[pass], kZeroState, state);
    if (pass == target) break;
    checkpoints_.push_back({pass, Tangents(layout, slots_.order)});
    checkpoints_.back().state.assign(state);
  }
}

void Simulation::sweep(Tangents& state, Tangents& costate, const Pause& pause) {
  if (!std::exchange(running_, false)) start_run();
  backwards(kZeroState, state, costate, pause);
}

void Simulation::rewind(Tangents& state, Tangents& costate) {
  first_wanted_pass_ = 0;
  backwards(kAnyState, state, costate, {});
}

// Only a sweep back to |0...0> may stop at the first wanted step.
void Simulation::backwards(Start start, Tangents& state, Tangents& costate, const Pause& pause) {
  const uint32_t* end = wanted_[1].end;
  for (size_t p = schedule_.passes.size(); p-- > first_wanted_pass_;) {
    const Pass& pass = schedule_.passes[p];
    if (pause) pause(p + 1);
    const bool undo = !std::ranges::binary_search(stops_, p);
    if (!undo) restore(p, state);
    if (pass.wide) {
      reverse_wide(*pass.wide, slots_, undo, state, costate);
      continue;
    }
    bind(pass);
    const bool ends = start == kZeroState && p == first_wanted_pass_;
    const auto last = ends ? std::optional(first_wanted_step_) : std::nullopt;
    run_backwards(schedule_, pass, tables_, start, undo, last, state, costate);
    const uint32_t* first =
        std::lower_bound<const uint32_t*>(wanted_[1].first, end, pass.first_step);
    if (first != end) schedule_.layout.backend->pull(binding(first, end, true));
    end = first;
  }
}

void Simulation::retrace(size_t passes, Tangents& state, const Pause& pause) {
  state.reset();
  pause(0);
  for (size_t p = 0; p < passes; ++p) {
    forwards(schedule_.passes[p], kZeroState, state);
    pause(p + 1);
  }
}

void Simulation::finish() {
  if (wanted_[0].first == wanted_[0].end) return;
  schedule_.layout.backend->pull(binding(wanted_[0].first, wanted_[0].end, false));
}

}  // namespace ketjit
