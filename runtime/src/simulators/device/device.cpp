// A registered device as a simulator. It holds no state, so each question runs the branch from its
// start.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "program/channels.hpp"
#include "simulators/device/queue.hpp"
#include "simulators/simulator.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"

namespace ketjit::runtime {
namespace {

// ketjit_device.h knows channels only as QubitChannel.
struct DevicePlan final : Prepared {
  explicit DevicePlan(const Blueprint& blueprint)
      : operations(blueprint.operations.begin(), blueprint.operations.end()),
        readouts(blueprint.readouts.begin(), blueprint.readouts.end()),
        after(blueprint.after),
        expansion(operations, blueprint.slots) {
    for (Operation& operation : operations) {
      if (kind_of(operation) == GateKind::kChannel) make_anonymous(operation, operation.slot);
    }
  }

  std::vector<Operation> operations;
  std::vector<Readout> readouts;
  std::shared_ptr<const Measurement> after;
  Expansion expansion;
};

// The gates so far.
class DeviceState final : public SimulatedState {
 public:
  DeviceState(const Setup& setup, DeviceQueue& queue) : setup_(setup), queue_(queue) {}

  std::shared_ptr<SimulatedState> copy() const override {
    return std::make_shared<DeviceState>(*this);
  }

  void apply(const Prepared& prepared, const Parameters& parameters) override {
    const auto& plan = static_cast<const DevicePlan&>(prepared);
    circuit_.append(plan.operations, plan.expansion.extend(parameters.components[0], false));
    if (!plan.after) return;
    after_ = plan.after;
    ++measurements_;
  }

  OutcomeWeights weigh(const Measurement& measurement, int64_t shots, Random random) override {
    check(measurement);
    if (!can_be_sampled()) return {{NAN, NAN}};
    OutcomeWeights found{.are_counts = shots > 0};
    const std::vector<int> wire{measurement.wire};
    Readout readout;
    readout.kind = Readout::Kind::kProbabilities;
    readout.wires = wire;
    if (shots == 0) {
      queue_.read(circuit_, after_.get(), {&readout, 1}, nullptr, std::array{found.weights.data()},
                  random);
    } else {
      sample({wire, wire, shots, random.fork(0)}, [&](const BitRows& rows) {
        for (size_t i = 0; i < rows.size(); ++i) ++found.weights[BitRows::get(rows.row(i), 0)];
      });
    }
    queue_.run();
    return found;
  }

  void read(const std::shared_ptr<const Prepared>& prepared, const Parameters& parameters,
            std::span<double* const> results, Random random) override {
    const std::vector<Readout>& readouts = static_cast<const DevicePlan&>(*prepared).readouts;
    if (can_be_sampled()) {
      queue_.read(circuit_, after_.get(), readouts, parameters.components[0], results, random);
      return queue_.afterwards([keeps_the_readouts = prepared] {});
    }
    for (size_t i = 0; i < readouts.size(); ++i) {
      if (results[i]) std::fill_n(results[i], width_of(readouts[i], setup_.wires), NAN);
    }
  }

  bool can_be_sampled() const override {
    return std::ranges::all_of(circuit_.operations, [&](const Operation& operation) {
      const double* const first = circuit_.values.data() + operation.slot;
      return std::all_of(first, first + reals_of(operation),
                         [&](double x) { return std::isfinite(operation.scale * x); });
    });
  }

  void sample(const Draw& draw, std::function<void(const BitRows&)> take) override {
    queue_.sample(circuit_, after_.get(), draw, std::move(take));
  }

 private:
  void check(const Measurement& measurement) const {
    const std::string& name = queue_.device().name;
    if (measurements_ >= limits::kDeviceMeasurements) {
      fail_at(measurement.site, "The device ", name, " can do at most ",
              limits::kDeviceMeasurements,
              " mid-circuit measurements in one circuit. Use a built-in simulator.");
    }
    if (measurement.postselect >= 0 && setup_.shots > 0) {
      fail_at(measurement.site, "The device ", name, " cannot postselect a mid-circuit ",
              "measurement with shots. Sample its outcome, and select afterwards.");
    }
  }

  const Setup& setup_;
  DeviceQueue& queue_;
  FlatCircuit circuit_;
  std::shared_ptr<const Measurement> after_;
  int measurements_ = 0;
};

template <typename... Parts>
[[noreturn]] void fail_to_export(std::string_view site, const Parts&... parts) {
  fail_with(Fault::kExportLimit, site, "This circuit cannot be written out: ", parts...);
}

class DeviceSimulator final : public Simulator, Viewer {
 public:
  explicit DeviceSimulator(const Setup& setup) : setup_(setup), queue_(setup) {}

  double bytes(int, bool) const override { return 0; }

  std::shared_ptr<const Prepared> prepare(const Blueprint& blueprint) const override {
    return std::make_shared<DevicePlan>(blueprint);
  }

  std::shared_ptr<SimulatedState> start(int) override {
    return std::make_shared<DeviceState>(setup_, queue_);
  }

  void when_answered(std::function<void()> done) override {
    queue_.afterwards(std::move(done));
    if (queue_.gates() > limits::kBatchGates) queue_.run();
  }

  void flush() override { queue_.run(); }

  Viewer* as_viewer() override { return queue_.device().role == Role::kRuns ? nullptr : this; }

 private:
  bool sees_all_outcomes() const override { return queue_.device().role == Role::kSeesAll; }

  void check(const Measurement& measurement, int64_t depth, int64_t branches) const override {
    const int64_t most =
        sees_all_outcomes() ? limits::kExportedMeasurements : limits::kCountedMeasurements;
    if (depth >= most) {
      fail_to_export(measurement.site, "it has more than ", most, " mid-circuit measurements in ",
                     "a row, as a loop that waits for an outcome does.");
    }
    if (branches > limits::kExportedBranches) {
      fail_to_export(measurement.site, "its mid-circuit measurements have more than ",
                     limits::kExportedBranches, " combinations of outcomes.");
    }
  }

  void show(std::span<const Shown> branch) override {
    FlatCircuit circuit;
    for (const auto& [stretch, values] : branch) {
      const std::span<const Operation> operations = stretch.operations;
      if (stretch.after) {
        // The flip with which the tape resets is left out.
        circuit.operations.push_back(operations[0]);
        circuit.measurements.push_back(stretch.after);
      }
      circuit.append(operations.subspan(stretch.opening), values.component(0));
    }
    Request& shown = queue_.request(std::move(circuit), 0, 0);
    // Without shots, samples name wires and take no room. The first names all the wires.
    std::vector<int> all(setup_.wires);
    std::iota(all.begin(), all.end(), 0);
    shown.read(KETJIT_SAMPLES, std::move(all));
    for (const Readout& readout : branch.back().stretch.readouts) {
      if (readout.kind == Readout::Kind::kProbabilities ||
          readout.kind == Readout::Kind::kSamples) {
        shown.read(KETJIT_SAMPLES, readout.wires);
      }
    }
    if (queue_.gates() > limits::kOperations) {
      fail_to_export("", "its branches together may have at most ", limits::kOperations, " gates.");
    }
  }

  const Setup& setup_;
  DeviceQueue queue_;
};

}  // namespace

std::unique_ptr<Simulator> make_device(const Setup& setup) {
  return std::make_unique<DeviceSimulator>(setup);
}

}  // namespace ketjit::runtime
