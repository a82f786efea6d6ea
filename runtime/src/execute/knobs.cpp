#include "execute/knobs.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "support/error.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

std::vector<ShiftTerm> central_difference(double step) {
  return {{0.5 / step, step}, {-0.5 / step, -step}};
}

// With a smaller step than these, rounding errors would swamp the difference.
double usable_step(const Setup& setup) {
  const bool second = setup.order + setup.pull == 2;
  return std::max(setup.step, setup.single ? (second ? 3e-2 : 5e-3) : second ? 1e-4 : 1e-9);
}

// A result has no frequency above 2 in a coefficient of an evolution, but it has a continuum of
// them. So no finite rule is exact. This difference of a high order misses by less than 1e-12, or
// with shots, whose noise needs wide steps, by less than 1e-6.
std::vector<ShiftTerm> band_limited_rule(const Setup& setup) {
  const bool is_noisy = setup.shots > 0 || setup.single;
  const int pairs = is_noisy ? 8 : 5;
  const double step = is_noisy ? 0.39 : 0.05;
  std::vector<ShiftTerm> rule;
  double binomials = -1;
  for (int k = 1; k <= pairs; ++k) {
    binomials *= -double(pairs - k + 1) / (pairs + k);
    for (const double shift : {k * step, -k * step}) rule.push_back({binomials / shift, shift});
  }
  return rule;
}

// Beside a large angle, a shift would be lost in rounding. Every gate has the period 4 pi.
double within_a_period(double angle) {
  return std::abs(angle) < 1024 ? angle : 2 * std::atan2(std::sin(angle / 2), std::cos(angle / 2));
}

// For an operation whose entries or strengths have a derivative.
void check_rule(const Setup& setup, const Stretch& stretch, const Operation& operation) {
  if (setup.shots == 0 && setup.has(Feature::kEntryDerivatives)) return;
  if (kind_of(operation) == GateKind::kEvolution) return;
  const bool is_channel = kind_of(operation) == GateKind::kChannel;
  const auto entries = std::ranges::find_if(stretch.entries, [&](const Stretch::Entries& one) {
    return one.gate == operation.gate && one.slot == first_slot_of(operation);
  });
  fail_at(entries->site, "The entries of ", is_channel ? "a noise channel, as " : "",
          gate_table()[operation.gate].name, is_channel ? "," : "", " have no derivative ",
          setup.shots > 0 ? "with shots" : "on this device",
          ", since there is no shift rule for them. Use gates with angles, or a built-in "
          "simulator without shots.");
}

}  // namespace

Shiftable::Shiftable(const Setup& setup, const Stretch& stretch, const Values& values)
    : values_(values.component(0)) {
  const std::span all = stretch.operations;
  for (size_t first = 0, end = 1; first < all.size(); first = end++) {
    while (end < all.size() && all[end].merged) ++end;
    operations_.push_back(all[first]);
    if (has_angle(kind_of(all[first]))) {
      add_angle(setup, all.subspan(first, end - first), values);
    } else if (values.varies(all[first].slot, reals_of(all[first]))) {
      check_rule(setup, stretch, all[first]);
      add_entries(setup, values);
    } else if (std::ranges::any_of(all[first].strengths,
                                   [&](int64_t slot) { return values.varies(slot, 1); })) {
      check_rule(setup, stretch, all[first]);
      add_strengths(setup, values);
    }
  }
}

void Shiftable::add_angle(const Setup& setup, std::span<const Operation> terms,
                          const Values& values) {
  Operation& operation = operations_.back();
  Knob knob;
  knob.operation = operations_.size() - 1;
  knob.slot = operation.slot = std::ssize(values_);
  operation.scale = 1;
  bool varies = false;
  for (const Operation& term : terms) {
    const double scale = term.inverted == operation.inverted ? term.scale : -term.scale;
    knob.sources.push_back({term.slot, scale});
    knob.wanted |= values.wanted()[term.slot] != 0;
    varies |= values.varies(term.slot, 1);
    for (int c = 0; c < setup.components(); ++c) {
      knob.tangents[c] += scale * values.component(c)[term.slot];
    }
  }
  values_.push_back(varies ? within_a_period(knob.tangents[0]) : knob.tangents[0]);
  if (!varies) return;
  const GateInfo& info = gate_table()[operation.gate];
  knob.rule = setup.method == Method::kDifference ? central_difference(usable_step(setup))
              : operation.controls.empty()        ? info.shift_rule
                                                  : info.controlled_shift_rule;
  knobs_.push_back(std::move(knob));
}

// For an entry or a strength of the last operation.
Knob& Shiftable::add_knob(const Setup& setup, const Values& values, int64_t source, int64_t slot) {
  const Operation& operation = operations_.back();
  // Results are at most quadratic in these, so any step is exact.
  const bool is_channel = kind_of(operation) == GateKind::kChannel;
  const double step = is_channel ? std::ldexp(0.25, -2 * int(operation.wires.size())) : 0.5;
  Knob& knob = knobs_.emplace_back();
  knob.operation = operations_.size() - 1;
  knob.slot = slot;
  knob.sources = {{source, 1}};
  knob.rule = kind_of(operation) != GateKind::kEvolution ? central_difference(step)
              : setup.method == Method::kDifference      ? central_difference(usable_step(setup))
                                                         : band_limited_rule(setup);
  knob.wanted = values.wanted()[source];
  for (int c = 0; c < setup.components(); ++c) knob.tangents[c] = values.component(c)[source];
  return knob;
}

void Shiftable::add_entries(const Setup& setup, const Values& values) {
  Operation& operation = operations_.back();
  const int64_t first = std::exchange(operation.slot, std::ssize(values_));
  for (int64_t source = first; source < first + reals_of(operation); ++source) {
    if (values.varies(source, 1)) add_knob(setup, values, source, std::ssize(values_));
    values_.push_back(values.component(0)[source]);
  }
}

// The channel loses its name, since a shift also depolarises.
void Shiftable::add_strengths(const Setup& setup, const Values& values) {
  Operation& operation = operations_.back();
  const std::vector<int64_t> strengths = operation.strengths;
  const std::vector<Form> forms = forms_of(operation);
  make_anonymous(operation, std::ssize(values_));
  const int64_t size = operation.slot + reals_of(operation);
  require_memory(2.0 * sizeof(double) * static_cast<double>(size), "The noise of this circuit");
  values_.resize(size);
  add_form(forms[0], 1, &values_[operation.slot]);
  for (size_t k = 0; k < strengths.size(); ++k) {
    add_form(forms[k + 1], values.component(0)[strengths[k]], &values_[operation.slot]);
    if (!values.varies(strengths[k], 1)) continue;
    add_knob(setup, values, strengths[k], operation.slot).form = forms[k + 1];
  }
}

void Shiftable::shift(size_t knob, double amount, std::vector<double>& values) const {
  double* const own = &values[knobs_[knob].slot];
  if (const std::optional<Form>& form = knobs_[knob].form) {
    add_form(*form, amount, own);
  } else {
    *own += amount;
  }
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

}  // namespace ketjit::runtime
