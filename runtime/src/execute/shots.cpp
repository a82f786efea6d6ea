#include "execute/shots.hpp"

#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace ketjit::runtime {
namespace {

enum Stream : uint64_t { kSubset = 16, kOrder, kRound };

}  // namespace

double chance_of_one(std::array<double, 2> weights) {
  const double total = weights[0] + weights[1];
  return std::isfinite(total) && total != 0 ? weights[1] / total : 0.5;
}

Shots::Shots(const Setup& setup, Random random)
    : setup_(setup),
      random_(random),
      round_random_(random),
      attempts_(setup.one_branch ? 1 : setup.shots, random.fork(kSubset)) {}

void Shots::start_round(const Rounds& rounds) {
  if (!first_rate_) first_rate_ = attempts_.rate();
  round_random_ = random_.fork(kRound).fork(rounds.current());
  width_ = static_cast<int64_t>(rounds.width());
  attempts_ = Attempts(total(), round_random_.fork(kSubset));
}

void Shots::start(Visit& visit) const {
  // Each order of derivative has its own samples. Forward and reverse mode share theirs.
  const unsigned open = visit.experiment->open;
  visit.random = round_random_.fork(std::popcount(open)).fork(open ? 0 : attempts_.round());
  visit.shots = open ? total() : attempts_.trials();
}

std::array<int64_t, 2> Shots::divide(Visit& visit, const OutcomeWeights& found,
                                     int postselect) const {
  const std::array<double, 2>& weights = found.weights;
  if (found.are_counts) return {static_cast<int64_t>(weights[0]), static_cast<int64_t>(weights[1])};
  std::array<int64_t, 2> counts{};
  // Shots that have all come the same way, or that need not be fair samples, are weighted.
  if (postselect >= 0 && !(visit.has_split && visit.experiment->is_plain())) {
    if (weights[postselect] == 0) return counts;
    counts[postselect] = visit.shots;
    visit.acceptance *= weights[postselect] / (weights[0] + weights[1]);
    return counts;
  }
  counts[1] = Random(visit.random).binomial(visit.shots, chance_of_one(weights));
  counts[0] = visit.shots - counts[1];
  return counts;
}

bool Shots::accept(const Visit& visit, Query& query) {
  query.first_row = attempts_.kept();
  query.shots = attempts_.accept(visit.shots);
  if (query.shots == 0) return false;
  if (setup_.one_branch) query.shots = setup_.shots;
  acceptance_ = visit.acceptance;
  return true;
}

void Shots::deal(const Visit& visit, Query& query) const {
  if (width_ == 1) return;
  std::vector<int64_t>& undealt = visit.experiment->undealt;
  if (undealt.empty()) undealt.assign(width_, setup_.shots);
  int64_t places = std::reduce(undealt.begin(), undealt.end()), shots = query.shots;
  Random random = visit.random.fork(4);
  for (int64_t& own : undealt) {
    const int64_t share = query.shares.emplace_back(random.hypergeometric(places, own, shots));
    places -= std::exchange(own, own - share);
    shots -= share;
  }
}

void Shots::finish(Results& results) const {
  const double probability =
      setup_.one_branch ? 1 : acceptance_ * first_rate_.value_or(attempts_.rate());
  results.average_shots(probability);
  results.shuffle_samples(random_.fork(kOrder));
}

}  // namespace ketjit::runtime
