// Streams of random numbers that are cheap to start and to split.
#pragma once

#include <cstdint>
#include <span>

namespace ketjit::runtime {

// SplitMix64. The distributions are our own, because those of <random> differ between standard
// libraries, and a seed should not.
class Random {
 public:
  explicit Random(uint64_t seed = 0) : state_(scramble(seed + kIncrement)) {}

  // An independent stream for each label. This one does not move.
  Random fork(uint64_t label) const { return Random(scramble(~state_) + label); }

  uint64_t next() { return scramble(state_ += kIncrement); }

  // In (0, 1).
  double uniform() { return (static_cast<double>(next() >> 12) + 0.5) * 0x1p-52; }

  // In [0, bound).
  int64_t below(int64_t bound) {
    return static_cast<int64_t>((static_cast<__uint128_t>(next()) * bound) >> 64);
  }

  // The number of successes. It takes time in proportion to the logarithm of `trials`.
  int64_t binomial(int64_t trials, double probability);

  // How many of `marked` items are among `draws` taken without replacement from `total`.
  int64_t hypergeometric(int64_t total, int64_t marked, int64_t draws);

  // Independent uniform points in [0, 1), sorted.
  void ascending(std::span<double> points);

 private:
  static constexpr uint64_t kIncrement = 0x9e3779b97f4a7c15;

  static uint64_t scramble(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  double gamma(double shape);

  uint64_t state_;
};

}  // namespace ketjit::runtime
