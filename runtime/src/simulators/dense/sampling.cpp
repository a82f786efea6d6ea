#include "simulators/dense/sampling.hpp"

#include <algorithm>
#include <numeric>

#include "support/interrupt.hpp"

namespace ketjit::runtime {
namespace {

constexpr int64_t kShotsAtOnce = 1 << 20;
// A binomial draw costs as much as this many shots.
constexpr int64_t kShotsForSharing = 64;
// Shots are drawn from the probabilities of their own wires, if those are few beside them.
constexpr size_t kFewWires = 12, kMostSharedWires = 20;

// How many of the shots have each outcome. Many shots take no longer than a few for each outcome.
std::vector<int64_t> draw_counts(std::vector<double> weights, int64_t shots, Random random) {
  for (double& weight : weights) weight = std::max(weight, 0.0);
  std::vector<double> sums(weights.size());
  std::partial_sum(weights.begin(), weights.end(), sums.begin());
  std::vector<int64_t> counts(weights.size());
  if (shots / std::ssize(weights) < kShotsForSharing) {
    for (int64_t shot = 1; shot <= shots; ++shot) {
      if (shot % kShotsAtOnce == 0) check_interrupt();
      ++counts[std::ranges::lower_bound(sums, random.uniform() * sums.back()) - sums.begin()];
    }
    return counts;
  }
  for (size_t i = weights.size(); shots > 0 && i-- > 0;) {
    if (i % 4096 == 4095) check_interrupt();
    shots -= counts[i] = random.binomial(shots, weights[i] / sums[i]);
  }
  return counts;
}

// An outcome's index is its row, with the last wire as the lowest bit.
BitRows from_marginal(const State& state, const Draw& draw) {
  const std::vector<int>& wires = draw.steady_wires;
  const std::vector<int64_t> counts = draw_counts(state.marginal(wires), draw.shots, draw.random);
  BitRows rows{{wires.rbegin(), wires.rend()}};
  for (size_t outcome = 0; outcome < counts.size(); ++outcome) {
    if (counts[outcome] == 0) continue;
    rows.words.push_back(outcome);
    rows.repeats.push_back(counts[outcome]);
  }
  return rows;
}

}  // namespace

void draw_shots(const State& state, int wires, const Draw& draw,
                const std::function<void(const BitRows&)>& take) {
  const size_t count = draw.steady_wires.size();
  if (count <= kFewWires ||
      (count <= kMostSharedWires && draw.shots >> count >= kShotsForSharing)) {
    return take(from_marginal(state, draw));
  }
  BitRows rows{std::vector<int>(wires)};
  std::iota(rows.wires.rbegin(), rows.wires.rend(), 0);
  Random random = draw.random;
  std::vector<double> points;
  for (int64_t done = 0; done < draw.shots; done += kShotsAtOnce) {
    check_interrupt();
    points.resize(std::min(kShotsAtOnce, draw.shots - done));
    rows.words.resize(points.size());
    random.ascending(points);
    state.sample(points, rows.words);
    take(rows);
  }
}

}  // namespace ketjit::runtime
