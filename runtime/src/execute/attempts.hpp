// Fills all the shots of a circuit whose postselection rejects some.
//
// Splitting shots costs the same however many there are. So if the first pass loses any, further
// passes only count, with more and more, until enough are accepted. The last of them is then walked
// again with the same random numbers, and each branch keeps its part of a uniform subset.
#pragma once

#include <algorithm>
#include <cstdint>

#include "support/limits.hpp"
#include "support/random.hpp"

namespace ketjit::runtime {

class Attempts {
 public:
  enum class Verdict { kFilled, kAgain, kImpossible };

  Attempts(int64_t needed, Random random) : needed_(needed), trials_(needed), random_(random) {}

  // The shots with which this pass starts, and the label of its stream.
  int64_t trials() const { return trials_; }
  int round() const { return round_; }
  int64_t kept() const { return kept_; }

  // So many shots have reached the end of a branch. Returns how many of them count.
  int64_t accept(int64_t shots) {
    int64_t count = round_ == 0 ? shots : 0;
    if (pool_ > 0) count = random_.hypergeometric(pool_ - accepted_, shots, needed_ - kept_);
    accepted_ += shots;
    kept_ += count;
    return count;
  }

  Verdict end_pass() {
    if (kept_ == needed_) return Verdict::kFilled;
    if (accepted_ >= needed_) {
      pool_ = accepted_;
    } else {
      if (static_cast<double>(trials_) >= limits::kAttempts) return Verdict::kImpossible;
      const double growth = accepted_ == 0 ? 1024 : 1.25 * (needed_ + 8.0) / double(accepted_);
      trials_ = static_cast<int64_t>(std::min(growth * double(trials_), limits::kAttempts));
      pool_ = 0;
      ++round_;
    }
    accepted_ = kept_ = 0;
    return Verdict::kAgain;
  }

  // The estimated probability of acceptance, once the shots are filled.
  double rate() const { return static_cast<double>(accepted_) / static_cast<double>(trials_); }

 private:
  int64_t needed_, trials_;
  Random random_;
  int round_ = 0;
  int64_t accepted_ = 0, kept_ = 0;
  int64_t pool_ = 0;  // In the last pass, how many will be accepted.
};

}  // namespace ketjit::runtime
