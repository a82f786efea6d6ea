// The Fubini-Study metric of a circuit's final state, from its tangent states.
#pragma once

#include <span>
#include <vector>

#include "simulators/simulator.hpp"

namespace ketjit::runtime {

// The slots that move, and how fast.
using Direction = std::vector<std::pair<int64_t, double>>;

struct MetricTask {
  std::span<const Operation> operations;
  std::span<const double> values;
  std::span<const Direction> directions;
  // The sizes of the blocks on the diagonal that are wanted. They add up to the directions.
  std::span<const int64_t> blocks;
  double budget;  // The bytes for tangent states. It is exceeded only for a few large ones.
};

// Writes those blocks of a square matrix, which has a row for each direction.
void write_metric(const Simulator& simulator, const MetricTask& task, std::span<double> metric);

}  // namespace ketjit::runtime
