// Which outcomes of a measurement the walk follows.
#include <algorithm>
#include <cmath>

#include "support/error.hpp"
#include "walk/walk.hpp"

namespace ketjit::runtime {
namespace {

// An outcome with a smaller share of its measurement's weight is a rounding error. A state vector
// squares its errors. A density matrix does not, and another device may not.
double noise_floor(const Settings& settings) {
  const Register& reg = settings.reg;
  if (reg.mixed || settings.device != 0) return reg.single ? 5e-7 : 2e-15;
  return reg.single ? 1e-12 : 1e-27;
}

std::array<double, 2> without_noise(std::array<double, 2> weights, const Settings& settings) {
  const double floor = noise_floor(settings) * (std::abs(weights[0]) + std::abs(weights[1]));
  for (double& weight : weights) weight = std::abs(weight) <= floor ? 0 : std::abs(weight);
  return weights;
}

}  // namespace

void Walk::fail_on_postselection() const {
  if (!rejecting_) fail("No shot reached the end of the circuit.");
  // The wire is not named, since the light cone may have renumbered it.
  fail_at(rejecting_->site, "Postselection is impossible: the outcome ", rejecting_->postselect,
          " has the probability zero.");
}

// A density matrix and its tangent can both vanish in a branch that has a gradient. So one more
// direction stands in for all that the gradient may take. It has depolarisation, which reaches
// whatever any change of a channel does, as from the noise strength 0. And it has the tangent,
// along which a branch with any curvature has some.
std::array<double, 2> Walk::weights_for_gradient(int64_t depth, int wire) {
  const auto is_noisy = [&](int64_t i) {
    const Segment& segment = path_.segment(i);
    return std::ranges::any_of(segment.circuit->entries, [&](const Circuit::Entries& entries) {
      return gate_table()[entries.gate].kind == GateKind::kChannel &&
             segment.values.wanted()[entries.slot];
    });
  };
  int64_t first = 0;
  while (first <= depth && !is_noisy(first)) ++first;
  if (first > depth && settings_.order == 0) return {};

  State state(settings_.reg, settings_.order + 1);
  for (int64_t i = 0; i <= depth; ++i) {
    const Segment& segment = prepared(i);
    std::vector<double> direction(segment.values.size());
    for (const Operation& operation : segment.circuit->operations) {
      if (kind_of(operation) == GateKind::kChannel && segment.values.wanted()[operation.slot] &&
          direction[operation.slot] == 0) {
        add_depolarisation(operation.wires.size(), &direction[operation.slot]);
      }
    }
    for (int64_t slot = 0; settings_.order > 0 && slot < segment.values.size(); ++slot) {
      direction[slot] += segment.values.component(1)[slot];
    }
    Parameters parameters = segment.values.parameters();
    parameters.components[1 << parameters.order++] = direction.data();
    state.apply(*segment.plan, parameters);
  }
  return state.weights_with_tangents(wire);
}

// The outcomes that matter to the adjoint method, whatever their probability.
std::array<bool, 2> Walk::with_derivative(const Visit& visit, const State& state, int wire) {
  std::array<bool, 2> matters{};
  const auto consider = [&](std::array<double, 2> weights) {
    weights = without_noise(weights, settings_);
    for (const int bit : {0, 1}) {
      matters[bit] |= weights[bit] > limits::kNegligibleBranch * visit.acceptance;
    }
  };
  if (settings_.shifts()) return matters;
  if (settings_.order > 0) consider(state.weights_with_tangents(wire));
  if (settings_.pull && settings_.reg.mixed) consider(weights_for_gradient(visit.depth, wire));
  return matters;
}

Walk::Visit& Walk::follow(const Visit& visit, std::shared_ptr<const Measurement> measurement,
                          int outcome) {
  Visit& next = stack_.emplace_back(visit);
  ++next.depth;
  next.after = std::move(measurement);
  next.outcome = outcome;
  next.first_knob = 0;
  next.random = visit.random.fork(outcome);
  return next;
}

void Walk::split(Visit& visit) {
  const auto state = batch_ ? nullptr : std::make_shared<State>(simulate(visit));
  const std::shared_ptr<const Measurement> measurement =
      path_.segment(visit.depth).circuit->measurement;
  const int postselect = measurement->postselect;
  const std::array<double, 2> weights = without_noise(
      state ? state->weights(measurement->wire) : weights_on_device(visit, *measurement),
      settings_);
  const double total = weights[0] + weights[1];
  const bool is_nan = !std::isfinite(total);
  const std::array<bool, 2> possible{is_nan || weights[0] > 0, is_nan || weights[1] > 0};
  // A state that says nothing tosses a coin, which ends any loop that can end.
  const double chance_of_one = is_nan || total == 0 ? 0.5 : weights[1] / total;
  Random random = visit.random;
  const auto draw = [&] { return random.uniform() < chance_of_one ? 1 : 0; };

  // The shots of each outcome. Without shots, 1 if it is followed.
  std::array<int64_t, 2> counts{};
  const int64_t all = is_sampled() ? visit.shots : 1;
  if (visit.is_rejected) {
    // Nothing is followed.
  } else if (is_nan) {
    counts[postselect >= 0 ? postselect : draw()] = all;
  } else if (batch_ && settings_.shots > 0) {
    counts = {static_cast<int64_t>(weights[0]), static_cast<int64_t>(weights[1])};
  } else if (is_sampled()) {
    // Shots that have all come the same way, or that need not be fair samples, are weighted.
    if (postselect >= 0 && !(visit.has_split && visit.experiment->is_plain())) {
      counts[postselect] = possible[postselect] ? all : 0;
      if (possible[postselect]) visit.acceptance *= weights[postselect] / total;
    } else {
      counts[1] = random.binomial(all, chance_of_one);
      counts[0] = all - counts[1];
    }
  } else {
    if (postselect >= 0 && possible[postselect]) visit.acceptance *= weights[postselect] / total;
    for (const int bit : {0, 1}) {
      counts[bit] = weights[bit] > limits::kNegligibleBranch * visit.acceptance;
    }
    if (state && (postselect >= 0 ? !counts[postselect] : !counts[0] || !counts[1])) {
      const std::array<bool, 2> matters = with_derivative(visit, *state, measurement->wire);
      for (const int bit : {0, 1}) counts[bit] |= matters[bit];
    }
  }
  if (postselect >= 0 && !visit.is_rejected) {
    counts[1 - postselect] = 0;
    if (counts[postselect] < all && visit.experiment->shifts.empty()) {
      rejecting_ = measurement;
      if (visit.is_possible && !visit.has_split && !possible[postselect]) fail_on_postselection();
    }
  } else {
    visit.has_split |= possible[0] && possible[1];
  }

  if (counts[0] == 0 && counts[1] == 0) {
    if (!path_.is_running()) return;
    // The run has to end all the same, and does so as it would on hardware.
    counts[draw()] = 1;
    visit.is_rejected = true;
  }
  if (counts[0] > 0 && counts[1] > 0 &&
      ++visit.experiment->branches > std::max(limits::kBranches, 4 * settings_.shots)) {
    if (is_sampled()) {
      fail_at(rejecting_->site, "Postselection is impossible, or succeeds too rarely to fill the ",
              "shots from at most ", visit.experiment->branches - 1, " branches.");
    }
    fail_at(measurement->site, "The mid-circuit measurements have more than ", limits::kBranches,
            " branches, too many for exact results. Use shots.");
  }
  if (state && (is_sampled() || visit.is_rejected) && total > 0 && total < 1e-3) {
    state->scale(1 / total);
  }

  // The lighter outcome goes first. Each snapshot that is held then halves the weight at least.

  const int heavier = is_sampled() ? counts[1] > counts[0] : weights[1] > weights[0];
  for (const int bit : {heavier, 1 - heavier}) {
    if (counts[bit] == 0) continue;
    Visit& next = follow(visit, measurement, bit);
    next.state = state;
    next.weight = weights[bit];
    next.shots = is_sampled() ? counts[bit] : 0;
    next.is_possible &= possible[bit];
  }
}

}  // namespace ketjit::runtime
