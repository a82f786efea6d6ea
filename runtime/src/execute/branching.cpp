#include "execute/branching.hpp"

#include <algorithm>
#include <cmath>

#include "support/error.hpp"
#include "support/limits.hpp"

namespace ketjit::runtime {

void fail_on_branches(const Measurement& measurement) {
  fail_at(measurement.site, "The mid-circuit measurements have more than ", kMostBranches,
          " branches, too many for exact results. Use shots.");
}

void Branching::fail_on_postselection() const {
  if (!rejecting_) fail("No shot reached the end of the circuit.");
  // The wire is not named, since the light cone may have renumbered it.
  fail_at(rejecting_->site, "Postselection is impossible: the outcome ", rejecting_->postselect,
          " has the probability zero.");
}

std::array<double, 2> Branching::without_noise(std::array<double, 2> weights) const {
  const double floor = setup_.declaration().noise_floors[setup_.single] *
                       (std::abs(weights[0]) + std::abs(weights[1]));
  for (double& weight : weights) weight = std::abs(weight) <= floor ? 0 : std::abs(weight);
  return weights;
}

// For exact results: 1 for each outcome that has a weight, or that matters to the adjoint method.
std::array<int64_t, 2> Branching::worth_following(Visit& visit, const SimulatedState& state,
                                                  const Measurement& measurement,
                                                  std::array<double, 2> weights) {
  const int postselect = measurement.postselect;
  if (postselect >= 0 && weights[postselect] > 0) {
    visit.acceptance *= weights[postselect] / (weights[0] + weights[1]);
  }
  std::array<int64_t, 2> follows{};
  const auto consider = [&](std::array<double, 2> found) {
    for (const int bit : {0, 1}) {
      follows[bit] |= found[bit] > limits::kNegligibleBranch * visit.acceptance;
    }
  };
  consider(weights);
  const bool follows_all = postselect >= 0 ? follows[postselect] : follows[0] && follows[1];
  if (follows_all || setup_.shifts()) return follows;
  if (setup_.order > 0) consider(without_noise(state.weigh_with_tangents(measurement.wire)));
  if (setup_.pull && setup_.has(Feature::kChannels)) {
    consider(without_noise(states_.weigh_for_gradient(visit.depth, measurement.wire)));
  }
  return follows;
}

void Branching::count_branch(Experiment& experiment, const Measurement& measurement) const {
  if (++experiment.branches <= std::max(kMostBranches, 4 * shots_.total())) return;
  if (setup_.draws()) {
    fail_at(rejecting_->site, "Postselection is impossible, or succeeds too rarely to fill the ",
            "shots from at most ", experiment.branches - 1, " branches.");
  }
  fail_on_branches(measurement);
}

void Branching::split(Visit& visit, bool must_go_on) {
  const std::shared_ptr<SimulatedState> state = states_.simulate(visit);
  const Segment& segment = states_.prepared(visit.depth);
  const Measurement& measurement = *segment.stretch->measurement;
  const int postselect = measurement.postselect;
  // A device without shots gives exact weights, even for one branch.
  const bool is_exact = setup_.shots == 0 && setup_.device != 0;
  OutcomeWeights found =
      state->weigh(measurement, is_exact ? 0 : visit.shots, visit.random.fork(3));
  const std::array<double, 2> weights = found.weights = without_noise(found.weights);
  const double total = weights[0] + weights[1];
  const bool is_nan = !std::isfinite(total);
  const std::array<bool, 2> possible{is_nan || weights[0] > 0, is_nan || weights[1] > 0};
  const auto draw = [&] { return Random(visit.random).uniform() < chance_of_one(weights) ? 1 : 0; };

  // The shots of each outcome. Without shots, 1 if it is followed.
  std::array<int64_t, 2> counts{};
  const int64_t all = setup_.draws() ? visit.shots : 1;
  if (visit.is_rejected) {
    // Nothing is followed.
  } else if (is_nan) {
    counts[postselect >= 0 ? postselect : draw()] = all;
  } else if (setup_.draws()) {
    counts = shots_.divide(visit, found, postselect);
  } else {
    counts = worth_following(visit, *state, measurement, weights);
  }
  visit.has_split |= found.may_miss;
  if (postselect >= 0 && !visit.is_rejected) {
    counts[1 - postselect] = 0;
    if (counts[postselect] < all && visit.experiment->shifts.empty()) {
      rejecting_ = segment.stretch->measurement;
      if (visit.is_possible && !visit.has_split && !possible[postselect]) fail_on_postselection();
    }
  } else {
    visit.has_split |= possible[0] && possible[1];
  }

  if (counts[0] == 0 && counts[1] == 0) {
    if (!must_go_on) return;
    // The run ends as it would on hardware.
    counts[draw()] = 1;
    visit.is_rejected = true;
  }
  if (counts[0] > 0 && counts[1] > 0) count_branch(*visit.experiment, measurement);
  const bool may_underflow = (setup_.draws() || visit.is_rejected) && total > 0 && total < 1e-3;
  if (may_underflow && setup_.has(Feature::kSnapshots)) state->normalise();

  // The lighter outcome goes first. Each snapshot that is held then halves the weight at least.
  const int heavier = setup_.draws() ? counts[1] > counts[0] : weights[1] > weights[0];
  for (const int bit : {heavier, 1 - heavier}) {
    if (counts[bit] == 0) continue;
    Visit& next = follow(visit, segment, bit, agenda_);
    next.state = state;
    next.weight = weights[bit];
    next.shots = setup_.draws() ? counts[bit] : 0;
    next.is_possible &= possible[bit];
  }
}

}  // namespace ketjit::runtime
