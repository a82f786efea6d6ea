// A blueprint for the subspace simulator. Its lists depend on the sector, so they are made for each
// that it meets.
#pragma once

#include "simulators/simulator.hpp"
#include "simulators/subspace/readouts.hpp"
#include "simulators/subspace/route.hpp"

namespace ketjit::runtime::subspace {

class SectorPlan final : public Prepared {
 public:
  SectorPlan(const Blueprint& blueprint, int wires, Advice advice);

  const Steps& steps() const { return steps_; }

  void apply(Amplitudes& state, const Parameters& parameters) const;
  void read(const Amplitudes& state, const Parameters& parameters,
            std::span<double* const> results) const;
  // Consumes the state, which is what the operations make of |0...0>.
  void read_and_pull(Amplitudes& state, const Parameters& parameters,
                     std::span<double* const> results, Pullback pullback) const;

  void evaluate(const Job& job) const;

 private:
  const Route& route(const Charges& start) const;
  const Readouts& readouts_in(const Sector& sector) const;
  void evaluate_row(const Job& job, int64_t row, const uint8_t* wanted,
                    std::span<double> gradient) const;

  const Steps steps_;
  const std::vector<Readout> readouts_;
  const int wires_;
  const Advice advice_;

  mutable std::mutex mutex_;
  mutable std::map<Charges, Route> routes_;
  mutable std::map<Charges, Readouts> readers_;
};

}  // namespace ketjit::runtime::subspace
