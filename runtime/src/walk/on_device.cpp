// The walk on a registered device, which holds no state: each question runs the path from its
// start.
#include <algorithm>

#include "walk/walk.hpp"

namespace ketjit::runtime {

Program Walk::program(const Visit& visit) {
  Program program;
  for (int64_t depth = 0; depth <= visit.depth; ++depth) {
    const Segment& segment = prepared(depth);
    for (const Operation& operation :
         segment.shiftable ? segment.shiftable->operations() : segment.circuit->operations) {
      Operation& copy = program.operations.emplace_back(operation);
      if (reals_of(copy) > 0) copy.slot += std::ssize(program.values);
    }
    std::ranges::copy(shifted_values(*visit.experiment, depth), std::back_inserter(program.values));
  }
  return program;
}

// With shots, how many have each outcome.
std::array<double, 2> Walk::weights_on_device(const Visit& visit, const Measurement& measurement) {
  Readout readout;
  readout.kind = Readout::Kind::kProbabilities;
  readout.wires = {measurement.wire};
  std::array<double, 2> weights{};
  const Query query{{&readout, 1}, nullptr, {weights.data()}, settings_.shots ? visit.shots : 0, 0};
  batch_->add(program(visit), visit.after.get(), query, visit.random.fork(3), [] {});
  batch_->run();
  return weights;
}

// A device that only looks is shown the outcome 0, or all outcomes, whether possible or not.
void Walk::show(Visit& visit) {
  const Circuit& circuit = *path_.segment(visit.depth).circuit;
  if (!circuit.measurement) {
    Program shown = program(visit);
    // A measurement's digits are its outcome, whether it resets, and what it postselects. The flip
    // with which the tape resets is left out.
    std::vector<Operation> operations;
    int64_t depth = 0;
    for (size_t i = 0; i < shown.operations.size(); ++i) {
      Operation& operation = operations.emplace_back(std::move(shown.operations[i]));
      if (operation.gate != Operation::kProject) continue;
      const Measurement& measurement = *path_.segment(depth++).circuit->measurement;
      i += measurement.reset && operation.digits[0] == 1;
      operation.digits.insert(operation.digits.end(), {measurement.reset, measurement.postselect});
    }
    batch_->show({std::move(operations), std::move(shown.values)}, circuit.readouts);
    return;
  }
  const int postselect = circuit.measurement->postselect;
  for (const int bit : {1, 0}) {
    if (postselect >= 0 ? bit != postselect
                        : bit == 1 && batch_->role() != Device::Role::kSeesAll) {
      continue;
    }
    visit.experiment->branches += postselect < 0 && bit == 1;
    follow(visit, circuit.measurement, bit);
  }
}

}  // namespace ketjit::runtime
