#include "simulators/lanes/lanes.hpp"

#include <algorithm>
#include <cmath>

#include "simulators/dense/engine/threads.hpp"
#include "simulators/lanes/crowd.hpp"

namespace ketjit::runtime {
namespace {

using namespace lanes;
using namespace sampling;

// On more wires, or with fewer branches, the walk's fused gates are worth more than its overhead.
constexpr int kMostLaneWires = 10;
constexpr int64_t kFewestShots = 16, kFewestBranchPoints = 3;
// The shots are divided among tasks in a way that does not depend on the number of threads.
constexpr int64_t kShotsForATask = 2048, kMostTasks = 16;
constexpr size_t kAmplitudesInCache = 2048;
constexpr double kUnitaryTolerance = 1e-5;

// Nothing if a matrix is too wide, or so far from unitary that a state might vanish.
std::optional<std::vector<LaneOperation>> operations_of(const NumberedOperations& gates,
                                                        int wires) {
  Memo<std::optional<Matrix>> matrices;
  Memo<std::shared_ptr<const Unravelling>> channels;
  const double* const values = gates.values.data();
  std::vector<LaneOperation> all;
  for (const Operation& operation : gates.operations) {
    LaneOperation& own = all.emplace_back();
    const GateKind kind = kind_of(operation);
    if (kind == GateKind::kChannel) {
      own.noise = channels.get(operation, values, [&] {
        return std::make_shared<const Unravelling>(unravel(operation, values));
      });
      if (own.noise->quiet) own.gate.emplace(operation, *own.noise->quiet, wires);
      for (const Matrix& jump : own.noise->jumps) own.jumps.emplace_back(operation, jump, wires);
      continue;
    }
    const std::optional<Matrix>& matrix = matrices.get(operation, values, [&] {
      std::optional<Matrix> found = matrix_of(operation, values);
      const bool is_given = found && (kind == GateKind::kMatrix || kind == GateKind::kDiagonal);
      if (is_given &&
          !(found->adjoint() * *found).is_near(Matrix::identity(found->size), kUnitaryTolerance)) {
        found.reset();
      }
      return found;
    });
    if (!matrix) return {};
    own.gate.emplace(operation, *matrix, wires);
  }
  return all;
}

// After these gates, measuring Z measures the order's letters.
std::vector<LaneGate> change_of_basis(const Order& order) {
  const double root = std::sqrt(0.5);
  std::vector<LaneGate> gates;
  for (const int wire : order.wires) {
    const int letter = bits_of_letter(order.letters[wire]);
    if (!(letter & 1)) continue;
    const Complex phase = letter == 3 ? Complex(0, -root) : root;
    Matrix matrix(2);
    matrix.entries = {root, phase, root, -phase};
    Operation operation;
    operation.wires = {wire};
    gates.emplace_back(operation, matrix, int(order.letters.size()));
  }
  return gates;
}

}  // namespace

bool LaneSampler::is_worth_trying(const Program& program) const {
  return setup_.shots >= kFewestShots && setup_.wires <= kMostLaneWires &&
         (program.has_feedback || setup_.has(Feature::kChannels));
}

std::optional<Delivery> LaneSampler::sample(const Order& order) const {
  const Script& script = order.script;
  const int64_t branch_points = std::ranges::count(script.steps, Step::Kind::kMeasure, &Step::kind);
  const int64_t channels = std::ranges::count(script.gates.operations, GateKind::kChannel, kind_of);
  if (channels > 0 && !setup_.has(Feature::kChannels)) return {};
  // The walk fills the shots that postselection rejects, however many those are.
  if (branch_points + channels < kFewestBranchPoints || script.postselects) return {};
  const auto operations = operations_of(script.gates, setup_.wires);
  if (!operations) return {};
  const std::vector<LaneGate> rotation = change_of_basis(order);
  const size_t most_lanes = std::clamp<size_t>(kAmplitudesInCache >> setup_.wires, 2 * kPack, 256);
  const int64_t tasks = std::clamp<int64_t>(order.shots / kShotsForATask, 1, kMostTasks);
  parallel_for(tasks, true, [&](int64_t task) {
    int64_t next_shot = order.shots * task / tasks;
    std::vector<Crowd> waiting;
    waiting.emplace_back(script, setup_.wires, order.shots * (task + 1) / tasks - next_shot,
                         order.random.fork(task));
    while (!waiting.empty()) {
      Crowd crowd = std::move(waiting.back());
      waiting.pop_back();
      poll();
      while (crowd.position() < script.steps.size()) {
        if (crowd.position() % 1024 == 1023) poll();
        while (crowd.lanes() > most_lanes) waiting.push_back(crowd.split());
        crowd.take_step(*operations);
      }
      for (const LaneGate& gate : rotation) crowd.apply(gate);
      next_shot += crowd.deliver(order, next_shot);
    }
  });
  return Delivery{};
}

}  // namespace ketjit::runtime
