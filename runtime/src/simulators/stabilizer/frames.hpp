// Samples with one run on a tableau, and for each shot the Pauli word by which it differs from that
// run, its frame. The frames of 64 shots share each word, so gates and logic on bits are bitwise.
#pragma once

#include "simulators/sampling/sampler.hpp"

namespace ketjit::runtime::stabilizer {

// It declines if outcomes steer anything but Pauli gates and noise.
std::optional<sampling::Delivery> sample_frames(const sampling::Order& order);

}  // namespace ketjit::runtime::stabilizer
