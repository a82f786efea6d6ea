// The results of a circuit, summed over its branches, and their cotangents.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "program/setup.hpp"
#include "program/stretch.hpp"
#include "support/random.hpp"

namespace ketjit::runtime {

class Results {
 public:
  // An empty cotangent is zero, and an empty output is not wanted. Outputs start as zeros. Without
  // any, the results are kept here for `copy_to`.
  Results(const Setup& setup, std::vector<std::span<const double>> cotangents,
          std::optional<std::vector<std::span<double>>> outputs);

  // Checks a branch's readouts against the buffers and the branches before.
  void expect(const Stretch& stretch);

  // One for each readout. Null ones are not wanted, or zero.
  std::span<double* const> totals() const { return totals_; }
  std::span<const double* const> cotangents() const { return cotangents_; }
  bool may_be_wanted() const;

  // From now on only expectation values grow, and `clear` goes back to this point.
  void keep();
  void clear();
  // Divides the results of one branch by its probability.
  void normalise(const Stretch& stretch, double probability);
  // Turns sums over shots into means, times the probability.
  void average_shots(double probability);
  // Puts the rows of samples in a random order.
  void shuffle_samples(Random random);
  void copy_to(std::span<const std::span<double>> outputs) const;

 private:
  void start(const Stretch& stretch);

  const Setup& setup_;
  std::vector<std::span<const double>> given_cotangents_;
  std::optional<std::vector<std::span<double>>> outputs_;
  bool started_ = false;
  std::vector<int64_t> sizes_;
  std::vector<double> kept_;
  std::vector<bool> is_samples_;
  std::vector<std::string> refusals_;  // Why a result cannot be had, should it be wanted.
  std::vector<std::vector<double>> storage_;
  std::vector<double*> totals_;
  std::vector<const double*> cotangents_;
};

}  // namespace ketjit::runtime
