// A circuit's structure, and its schedules.
#pragma once

#include <mutex>
#include <optional>

#include "program/stretch.hpp"
#include "simulators/dense/engine/engine.hpp"
#include "simulators/dense/engine/schedule.hpp"

namespace ketjit {

class Plan {
 public:
  Plan(const Register& reg, std::span<const Operation> operations,
       std::span<const Readout> readouts)
      : reg(reg),
        operations(operations.begin(), operations.end()),
        readouts(readouts.begin(), readouts.end()),
        evolves(std::ranges::count(operations, GateKind::kEvolution, runtime::kind_of) > 0) {}

  // For one state, or for a batch across the lanes. Each is made on first use.
  const Schedule& schedule(bool batched) const;

  const Register reg;
  const std::vector<Operation> operations;
  const std::vector<Readout> readouts;
  const bool evolves;

 private:
  mutable std::mutex mutex_;
  mutable std::optional<Schedule> schedules_[2];
};

}  // namespace ketjit
