#include "walk/shifts.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/error.hpp"

namespace ketjit::runtime {
namespace {

std::vector<ShiftTerm> central_difference(double step) {
  return {{0.5 / step, step}, {-0.5 / step, -step}};
}

// With a smaller step than these, rounding errors would swamp the difference.
double usable_step(const Settings& settings) {
  const bool second = settings.order + settings.pull == 2;
  return std::max(settings.step, settings.reg.single ? (second ? 3e-2 : 5e-3)
                                 : second            ? 1e-4
                                                     : 1e-9);
}

// Beside a large angle, a shift would be lost in rounding. Every gate has the period 4 pi.
double within_a_period(double angle) {
  return std::abs(angle) < 1024 ? angle : 2 * std::atan2(std::sin(angle / 2), std::cos(angle / 2));
}

}  // namespace

Shiftable::Shiftable(const Settings& settings, const Circuit& circuit, const Values& values)
    : values_(values.component(0)) {
  const std::span all = circuit.operations;
  for (size_t first = 0, end = 1; first < all.size(); first = end++) {
    while (end < all.size() && all[end].merged) ++end;
    operations_.push_back(all[first]);
    if (has_angle(kind_of(all[first]))) {
      add_angle(settings, all.subspan(first, end - first), values);
    } else if (values.varies(all[first].slot, reals_of(all[first]))) {
      add_entries(settings, circuit, values);
    }
  }
}

void Shiftable::add_angle(const Settings& settings, std::span<const Operation> terms,
                          const Values& values) {
  Operation& operation = operations_.back();
  Knob knob;
  knob.operation = operations_.size() - 1;
  knob.slot = operation.slot = std::ssize(values_);
  bool varies = false;
  for (const Operation& term : terms) {
    const double sign = term.inverted == operation.inverted ? 1 : -1;
    knob.sources.push_back({term.slot, sign});
    knob.wanted |= values.wanted()[term.slot] != 0;
    varies |= values.varies(term.slot, 1);
    for (int c = 0; c < settings.components(); ++c) {
      knob.tangents[c] += sign * values.component(c)[term.slot];
    }
  }
  values_.push_back(varies ? within_a_period(knob.tangents[0]) : knob.tangents[0]);
  if (!varies) return;
  const GateInfo& info = gate_table()[operation.gate];
  knob.rule = settings.method == Method::kDifference ? central_difference(usable_step(settings))
              : operation.controls.empty()           ? info.shift_rule
                                                     : info.controlled_shift_rule;
  knobs_.push_back(std::move(knob));
}

void Shiftable::add_entries(const Settings& settings, const Circuit& circuit,
                            const Values& values) {
  Operation& operation = operations_.back();
  const int64_t source = operation.slot;
  const bool is_channel = kind_of(operation) == GateKind::kChannel;
  if (!settings.is_exact_simulation()) {
    const auto entries = std::ranges::find(circuit.entries, source, &Circuit::Entries::slot);
    fail_at(entries->site, "The entries of ", is_channel ? "a noise channel, as " : "",
            gate_table()[operation.gate].name, is_channel ? "," : "", " have no derivative ",
            settings.shots > 0 ? "with shots" : "on this device",
            ", since there is no shift rule for them. Use gates with angles, or a built-in "
            "simulator without shots.");
  }
  // Results are at most quadratic in the entries, so any step is exact.
  const double step = is_channel ? std::ldexp(0.25, -2 * int(operation.wires.size())) : 0.5;
  operation.slot = std::ssize(values_);
  for (int64_t slot = source; slot < source + reals_of(operation); ++slot) {
    Knob knob;
    knob.operation = operations_.size() - 1;
    knob.slot = std::ssize(values_);
    values_.push_back(values.component(0)[slot]);
    if (!values.varies(slot, 1)) continue;
    knob.sources = {{slot, 1}};
    knob.rule = central_difference(step);
    knob.wanted = values.wanted()[slot];
    for (int c = 0; c < settings.components(); ++c) knob.tangents[c] = values.component(c)[slot];
    knobs_.push_back(std::move(knob));
  }
}

void Shiftable::shift(size_t knob, double amount, std::vector<double>& values) const {
  values[knobs_[knob].slot] += amount;
  // A shifted channel is not positive, so a branch could have coherences and no probability. This
  // gives every such branch a probability, and cancels in the difference.
  const Operation& operation = operations_[knobs_[knob].operation];
  if (kind_of(operation) == GateKind::kChannel) {
    add_depolarisation(operation.wires.size(), &values[operation.slot]);
  }
}

std::vector<ShiftedRun> shifted_runs(const Knob& knob, unsigned open) {
  const auto tangent = [&](unsigned directions) -> double {
    if (directions == kGradientDirection) return knob.wanted;
    return directions & kGradientDirection ? 0 : knob.tangents[directions];
  };
  std::vector<ShiftedRun> runs;
  for (unsigned taken = open; taken != 0; taken = (taken - 1) & open) {
    if (const double factor = tangent(taken); factor != 0) {
      for (const ShiftTerm& term : knob.rule) {
        runs.push_back({taken, term.shift, factor * term.weight});
      }
    }
    if (std::popcount(taken) < 2) continue;
    const double first = tangent(std::bit_floor(taken));
    const double second = tangent(taken - std::bit_floor(taken));
    if (first == 0 || second == 0) continue;
    for (const ShiftTerm& a : knob.rule) {
      for (const ShiftTerm& b : knob.rule) {
        runs.push_back({taken, a.shift + b.shift, first * second * a.weight * b.weight});
      }
    }
  }
  return runs;
}

void add_depolarisation(size_t wires, double* superoperator) {
  const int64_t d = int64_t{1} << wires;
  for (int64_t to = 0; to < d; ++to) {
    for (int64_t from = 0; from < d; ++from) {
      superoperator[2 * (to * (d + 1) * d * d + from * (d + 1))] += 1 / static_cast<double>(d);
    }
  }
}

}  // namespace ketjit::runtime
