// Gathers questions for a registered device, to ask them in as few of its calls as it can.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "simulators/device/deferred.hpp"
#include "simulators/device/devices.hpp"
#include "simulators/simulator.hpp"

namespace ketjit::runtime {

class DeviceQueue {
 public:
  using Take = std::function<void(const BitRows&)>;

  explicit DeviceQueue(const Setup& setup);

  const Device& device() const { return *device_; }
  // How many are waiting.
  int64_t gates() const { return gates_; }

  // These are answered by the next `run` at the latest. They are about the circuit's own branch,
  // whose last measurement is `after`.
  void read(FlatCircuit circuit, const Measurement* after, std::span<const Readout> readouts,
            const double* values, std::span<double* const> results, Random random);
  void sample(FlatCircuit circuit, const Measurement* after, const Draw& draw, Take take);

  Request& request(FlatCircuit circuit, int64_t shots, uint64_t seed);
  // The next `run` ends with these, in order.
  void afterwards(std::function<void()> step) { afterwards_.push_back(std::move(step)); }
  void run();

 private:
  Conditions defer(FlatCircuit& circuit, std::span<const int> read, const Measurement* after) const;
  void add_readout(Request& request, const Conditions& conditions, const Readout& readout,
                   const double* values, double* result);
  BitRows admitted(const std::vector<double>& rows, const ConditionedWires& wires,
                   std::vector<int> own, int64_t most) const;

  const Setup& setup_;
  const std::shared_ptr<const Device> device_;
  std::deque<Request> requests_;
  std::vector<std::function<void()>> afterwards_;
  int64_t gates_ = 0;
};

}  // namespace ketjit::runtime
