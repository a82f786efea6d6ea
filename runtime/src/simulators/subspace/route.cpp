#include "simulators/subspace/route.hpp"

#include <algorithm>
#include <cmath>

#include "simulators/dense/engine/threads.hpp"
#include "support/error.hpp"

namespace ketjit::runtime::subspace {
namespace {

constexpr size_t kStepsBetweenPolls = 64;

// Every step with an angle is a few real rotations. Calls visit(from plane, to plane, sense).
void for_each_turn(const Step& step, int planes, auto visit) {
  if (step.kind == Step::kCross || step.kind == Step::kPhase) {
    visit(0, 1, 1.0);
    if (step.kind == Step::kCross) visit(1, 0, -1.0);
  } else {
    for (int plane = 0; plane < planes; ++plane) visit(plane, plane, 1.0);
  }
}

double angle_of(const Step& step, const Parameters& parameters, int component) {
  double angle = component == 0 ? step.offset : 0;
  const double* values = component >> parameters.order ? nullptr : parameters.components[component];
  if (!values) return angle;
  for (const auto& [slot, weight] : step.summands) angle += weight * values[slot];
  return angle;
}

Mixing rotation(double angle) {
  const double cos = std::cos(angle), sin = std::sin(angle);
  return {cos, -sin, sin, cos};
}

}  // namespace

Route::Route(const Steps& steps, const Charges& start, const Advice& advice) : steps_(steps) {
  const Wires prepared = steps.preparation ? all_of(steps.preparation->wires) : 0;
  if ((steps.flips | prepared) & start.grouped()) {
    fail("A flip of a wire that is in use leaves the sector, so 'subspace' cannot run it.");
  }
  Charges charges = start;
  charges.member ^= steps.flips ^ (advice.prepared & prepared);
  for (const Wires blend : steps.blends) {
    for (const Wires group : advice.groups) charges.join(blend & group);
  }
  // Those of two wires leave no choice, and mostly settle the others.
  for (const bool is_short : {true, false}) {
    for (const Step& step : steps.steps) {
      const Transition& transition = step.transitions[0];
      if (step.kind != Step::kEntries && (count(transition.flip) == 2) == is_short) {
        charges.admit(transition, advice.groups);
      }
    }
  }
  sector_ = Sector::of(charges, 1 + steps.is_complex);
  bound_.reserve(steps.steps.size());
  for (const Step& step : steps.steps) {
    if (bound_.size() % kStepsBetweenPolls == 0) poll();
    Bound& bound = bound_.emplace_back();
    for (const Transition& one : step.transitions) bound.moves.push_back(sector_->moves(one));
    bound.first = with_signs(bound.moves[0]);
    if (step.kind == Step::kEvolution) bound.evolution.emplace(*sector_, step);
  }
}

void Route::enter(Amplitudes& state, const Parameters& parameters) const {
  const int planes = steps_.is_complex ? 2 : state.planes();
  if (!steps_.preparation) return state.move_to(sector_, planes, steps_.flips);
  const std::vector<int>& wires = steps_.preparation->wires;
  const double* const entries = parameters.components[0] + steps_.preparation->slot;
  Amplitudes prepared(sector_, planes, state.components());
  for (uint64_t e = 0; e >> wires.size() == 0; ++e) {
    const Complex entry(entries[2 * e], entries[2 * e + 1]);
    if (entry == 0.0) continue;
    const Wires flips = steps_.flips ^ spread(e, wires);
    state.sector()->for_each([&](size_t from, Wires basis) {
      const size_t to = sector_->index_of(basis ^ flips);
      for (int c = 0; to != Sector::kAbsent && c < state.components(); ++c) {
        prepared.add(c, to, entry * state.get(c, from));
      }
    });
  }
  state = std::move(prepared);
}

// Adds what the matrix has beyond the identity, so that amplitudes outside its controls stay.
void Route::multiply(size_t s, const double* values, bool inverts, Amplitudes& state) const {
  const Step& step = steps_.steps[s];
  const Amplitudes before = state;
  for (size_t e = 0; e < step.transitions.size(); ++e) {
    const auto [slot, sense] = step.summands[e];
    const double real = values[slot] - !step.transitions[e].flip;
    const double imaginary = (inverts ? -sense : sense) * values[slot + 1];
    if (real == 0 && imaginary == 0) continue;
    const std::vector<Weighted> moves = with_signs(bound_[s].moves[e]);
    for (int c = 0; c < state.components(); ++c) {
      for (const auto [in, out] : {std::array{0, 0}, {1, 1}, {0, 1}, {1, 0}}) {
        const double factor = in == out ? real : in == 0 ? imaginary : -imaginary;
        if (factor == 0) continue;
        add(moves, inverts ? Coupling{0, factor} : Coupling{factor, 0}, before.ends(c, in, in),
            state.ends(c, out, out));
      }
    }
  }
}

// With the sign -1 it applies the adjoint.
void Route::run(size_t s, const Parameters& parameters, double sign, Amplitudes& state) const {
  const Step& step = steps_.steps[s];
  const std::vector<Weighted>& moves = bound_[s].first;
  if (moves.empty() && step.kind != Step::kEntries) return;
  if (step.kind == Step::kEntries) return multiply(s, parameters.components[0], sign < 0, state);
  if (bound_[s].evolution) return bound_[s].evolution->apply(parameters, sign, state);
  const Mixing forwards = step.has_angle() ? rotation(angle_of(step, parameters, 0)) : step.mixing;
  for_each_turn(step, state.planes(), [&](int from, int to, double sense) {
    Mixing mixing = forwards;
    if (sign * sense < 0) std::swap(mixing.back, mixing.forth);
    for (int c = 0; c < state.components(); ++c) mix(moves, mixing, state.ends(c, from, to));
    // The generator K commutes with the step, which is therefore followed by a factor
    // 1 + rate K for each set of directions.
    for (int moved = 1; moved < state.components(); ++moved) {
      const double rate = sign * sense * angle_of(step, parameters, moved);
      for (int c = 0; rate != 0 && c < state.components(); ++c) {
        if (c & moved) continue;
        add(moves, {rate, -rate}, state.ends(c, from, to), state.ends(c | moved, from, to));
      }
    }
  });
}

void Route::apply(Amplitudes& state, const Parameters& parameters, size_t end) const {
  enter(state, parameters);
  for (size_t s = 0; s < std::min(end, bound_.size()); ++s) {
    if (s % kStepsBetweenPolls == 0) poll();
    run(s, parameters, 1, state);
  }
}

void Route::sweep(Amplitudes& state, Amplitudes& costate, const Parameters& parameters,
                  const uint8_t* wanted, std::array<double*, 2> gradients) const {
  const auto is_wanted = [&](const Step& step) {
    return step.kind != Step::kEntries &&
           std::ranges::any_of(step.summands, [&](const auto& x) { return wanted[x.slot]; });
  };
  const size_t first = std::ranges::find_if(steps_.steps, is_wanted) - steps_.steps.begin();
  for (size_t s = bound_.size(); s-- > first;) {
    if (s % kStepsBetweenPolls == 0) poll();
    const Step& step = steps_.steps[s];
    const std::vector<Weighted>& moves = bound_[s].first;
    if (bound_[s].evolution && is_wanted(step))
      bound_[s].evolution->pull(state, costate, wanted, gradients);
    const bool turns = step.has_angle() && is_wanted(step),
               fuses = turns && state.components() == 1;
    for (int c = 0; turns && c < state.components(); ++c) {
      double slope = 0;
      for_each_turn(step, state.planes(), [&](int from, int to, double sense) {
        for_each_share(c, [&](int a, int b) {
          const Ends bra = costate.ends(a, from, to), ket = state.ends(b, from, to);
          slope += sense *
                   (fuses ? undo(moves, rotation(-sense * angle_of(step, parameters, 0)), bra, ket)
                          : overlap(moves, {1, -1}, bra, ket));
        });
      });
      for (const auto& [slot, weight] : step.summands) gradients[c][slot] += weight * slope;
    }
    if (fuses) continue;
    run(s, parameters, -1, costate);
    if (!step.is_lossy) {
      run(s, parameters, -1, state);
      continue;
    }
    state = Amplitudes::vacuum(state.components());
    apply(state, parameters, s);
  }
}

}  // namespace ketjit::runtime::subspace
