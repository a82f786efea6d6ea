// Channels as random operators on pure states.
#pragma once

#include <optional>
#include <vector>

#include "simulators/sampling/operators.hpp"

namespace ketjit::runtime::sampling {

// The sum of weight P rho P. A shifted channel's weights are no probabilities.
struct PauliMixture {
  double identity = 0;
  std::vector<uint32_t> words;  // The others.
  std::vector<double> weights;
};

// Nothing if the channel is no such sum.
std::optional<PauliMixture> pauli_mixture_of(const Operation& channel, const double* values);

// A channel either jumps or stays quiet. No state jumps with a greater chance than `bound`, so a
// shot whose random number is above that stays quiet without a look at its state.
struct Unravelling {
  std::optional<Matrix> quiet;  // Nothing for a multiple of the identity.
  std::vector<Matrix> jumps;
  std::vector<double> chances;  // Of the jumps, if they are the same in all states.
  double bound = 0;
};

inline constexpr double kTraceTolerance = 1e-5;
[[noreturn]] void fail_on_trace();

// Throws unless the channel preserves the trace.
Unravelling unravel(const Operation& channel, const double* values);

// Chances add up in this form: the first success among many trials comes when the sum of their
// hazards passes an exponential variate. A certain trial gets a hazard above any variate.
double hazard_of(double chance);

// The first of the chances at which their sum passes the point, or their number if it never does.
size_t pick(std::span<const double> chances, double point);

}  // namespace ketjit::runtime::sampling
