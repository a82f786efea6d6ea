// Shares out the shots among the branches, and turns their sums into results.
//
// Following one random branch is the same job, with one shot.
#pragma once

#include <array>
#include <optional>

#include "execute/attempts.hpp"
#include "execute/query.hpp"
#include "execute/results.hpp"
#include "execute/rounds.hpp"
#include "execute/visit.hpp"

namespace ketjit::runtime {

class Shots {
 public:
  Shots(const Setup& setup, Random random);

  // For each round but the first: all the shots start again, with new random numbers.
  void start_round(const Rounds& rounds);
  // Of this round.
  int64_t total() const { return setup_.shots * width_; }

  // Gives the first visit of a pass its shots and its stream.
  void start(Visit& visit) const;

  // How many of the visit's shots take each outcome, whose weights are finite.
  std::array<int64_t, 2> divide(Visit& visit, const OutcomeWeights& found, int postselect) const;

  // The unshifted circuit has reached the end of a branch. Gives the query the shots that count,
  // and returns whether there are any.
  bool accept(const Visit& visit, Query& query);
  // Shares the query's shots among the bases of the round, at random.
  void deal(const Visit& visit, Query& query) const;

  // Of the unshifted circuit.
  Attempts::Verdict end_pass() { return attempts_.end_pass(); }
  void finish(Results& results) const;

 private:
  const Setup& setup_;
  const Random random_;
  Random round_random_;
  int64_t width_ = 1;
  Attempts attempts_;
  std::optional<double> first_rate_;  // Of the first round, once that is over.
  double acceptance_ = 1;
};

// A state that says nothing tosses a coin, which ends any loop that can end.
double chance_of_one(std::array<double, 2> weights);

}  // namespace ketjit::runtime
