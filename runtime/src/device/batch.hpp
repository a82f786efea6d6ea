// Answers queries on a registered device, in as few of its calls as it can.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "device/deferred.hpp"
#include "device/registry.hpp"
#include "support/random.hpp"
#include "tape/circuit.hpp"
#include "tape/settings.hpp"
#include "walk/query.hpp"
#include "walk/sampling.hpp"

namespace ketjit::runtime {

class DeviceBatch {
 public:
  explicit DeviceBatch(const Settings& settings);

  Device::Role role() const { return device_->role; }

  // Throws unless the device can do one more measurement after so many.
  void check(const Measurement& measurement, int64_t depth, int64_t branches) const;

  // The query is answered by the next `run` at the latest, and then `done` is called. Its shots are
  // those of the program's own branch, whose last measurement is `after`.
  void add(Program program, const Measurement* after, const Query& query, Random random,
           std::function<void()> done);

  // Shows a branch to a device that only looks.
  void show(Program program, std::span<const Readout> readouts);

  void run();

 private:
  Conditions defer(Program& program, std::span<const int> read, const Measurement* after) const;
  Request& request(Program program, int64_t shots, uint64_t seed);
  void add_exact(Program program, const Measurement* after, const Query& query, Random random);
  void add_readout(Request& request, const Conditions& conditions, const Readout& readout,
                   const double* values, double* result);
  void add_shots(Program program, const Measurement* after, const Query& query, Basis basis,
                 Random random);
  int64_t tally_admitted(const std::vector<double>& rows, const ConditionedWires& wires,
                         const Query& query, const Basis& basis, int64_t done) const;

  const Settings& settings_;
  const std::shared_ptr<const Device> device_;
  std::deque<Request> requests_;
  std::vector<std::function<void()>> afterwards_;
  int64_t gates_ = 0;
};

}  // namespace ketjit::runtime
