// Noise on state vectors, with shots: each shot draws one operator of each channel.
#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <numeric>

#include "simulators/dense/engine/engine.hpp"
#include "simulators/dense/sampling.hpp"
#include "simulators/lanes/lanes.hpp"
#include "simulators/sampling/ensemble.hpp"
#include "simulators/sampling/noise.hpp"
#include "support/error.hpp"

namespace ketjit::runtime {
namespace {

using namespace sampling;

constexpr size_t kLongestBlock = 1 << 10;
constexpr double kLeastWeight = 1e-3;  // A lighter state is normalised, so that none underflows.

Register register_of(const Setup& setup) { return {setup.wires, false, setup.single}; }

Operation with_matrix(const Matrix& matrix, const std::vector<int>& wires,
                      std::vector<double>& values) {
  static const int unitary = gate_id("QubitUnitary");
  Operation operation;
  operation.gate = unitary;
  operation.wires = wires;
  operation.slot = std::ssize(values);
  for (const Complex z : matrix.entries) values.insert(values.end(), {z.real(), z.imag()});
  return operation;
}

// Its steps are the gates, and the quiet operators of the channels that have one.
class QuietPassage final : public Passage {
 public:
  struct Noise {
    std::shared_ptr<const Unravelling> ways;
    std::vector<int> wires;
  };

  QuietPassage(NumberedOperations gates, const Setup& setup)
      : reg_(register_of(setup)), values_(std::move(gates.values)), waiting_(setup.wires) {
    Memo<std::shared_ptr<const Unravelling>> known;
    for (Operation& operation : gates.operations) {
      if (kind_of(operation) != GateKind::kChannel) {
        add_gate(std::move(operation));
        continue;
      }
      const auto& ways = known.get(operation, values_.data(), [&] {
        return std::make_shared<const Unravelling>(unravel(operation, values_.data()));
      });
      if (ways->bound <= 0) continue;
      for (const int wire : operation.wires) release(wire);
      const size_t first = operations_.size();
      if (ways->quiet) operations_.push_back(with_matrix(*ways->quiet, operation.wires, values_));
      add_site(first, operations_.size(), ways->bound);
      noise_.push_back({ways, operation.wires});
    }
    for (int wire = 0; wire < setup.wires; ++wire) release(wire);
    steps = operations_.size();
  }

  const Noise& noise(size_t site) const { return noise_[site]; }

  // Shots stop anywhere, so any range is made of a few aligned blocks, whose plans they all share.
  void apply(State& state, size_t first, size_t end) const {
    while (first < end) {
      size_t size = size_t{1} << std::countr_zero(first | kLongestBlock);
      while (std::min(first + size, steps) > end) size /= 2;
      size = std::min(size, steps - first);
      state.apply(*plan(first, size), {0, {values_.data()}});
      first += size;
    }
  }

 private:
  // A gate on one wire waits for the next that needs it. The planner fuses those that share a
  // block. A projection cannot wait, since it changes the chances of jumps on other wires.
  void add_gate(Operation operation) {
    if (operation.wires.size() == 1 && operation.controls.empty() &&
        operation.gate != Operation::kProject) {
      return waiting_[operation.wires[0]].push_back(std::move(operation));
    }
    for (const int wire : operation.controls) release(wire);
    for (const int wire : operation.wires) release(wire);
    operations_.push_back(std::move(operation));
  }

  void release(int wire) {
    std::ranges::move(waiting_[wire], std::back_inserter(operations_));
    waiting_[wire].clear();
  }

  std::shared_ptr<const Plan> plan(size_t first, size_t size) const {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const Plan>& plan = plans_[{first, size}];
    if (!plan) plan = make_plan(reg_, std::span(operations_).subspan(first, size), {});
    return plan;
  }

  const Register reg_;
  std::vector<double> values_;
  std::vector<std::vector<Operation>> waiting_;
  std::vector<Operation> operations_;
  std::vector<Noise> noise_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<size_t, size_t>, std::shared_ptr<const Plan>> plans_;
};

class Trajectory final : public PureState {
 public:
  explicit Trajectory(const Register& reg) : reg_(reg), state_(reg, 0) {}

  std::unique_ptr<PureState> copy() const override { return std::make_unique<Trajectory>(*this); }

  void advance(const Passage& passage, size_t first, size_t end) override {
    static_cast<const QuietPassage&>(passage).apply(state_, first, end);
  }

  std::vector<double> chances_of_jumps(const Passage& passage, size_t site) override {
    const auto& [ways, wires] = static_cast<const QuietPassage&>(passage).noise(site);
    if (!ways->quiet) return ways->chances;
    std::vector<Matrix> effects;
    for (const Matrix& jump : ways->jumps) effects.push_back(jump.adjoint() * jump);
    const Matrix density = reduced(wires, std::ranges::all_of(effects, is_diagonal));
    const double total = trace(density);
    keep_in_range(total);
    std::vector<double> chances;
    for (const Matrix& effect : effects) chances.push_back(trace(effect * density) / total);
    return chances;
  }

  void jump(const Passage& passage, size_t site, size_t which) override {
    const auto& [ways, wires] = static_cast<const QuietPassage&>(passage).noise(site);
    std::vector<double> values;
    const Operation operation = with_matrix(ways->jumps[which], wires, values);
    for (double& value : values) value /= ways->quiet ? std::sqrt(ways->bound) : 1;
    state_.apply(*make_plan(reg_, {&operation, 1}, {}), {0, {values.data()}});
  }

  double chance_of_one(int wire) override {
    const auto [zero, one] = state_.weights(wire);
    keep_in_range(zero + one);
    return one / (zero + one);
  }

  void sample(const Draw& draw, const std::function<void(const BitRows&)>& take) override {
    draw_shots(state_, reg_.wires, draw, take);
  }

  std::vector<uint64_t> sample_each(const std::vector<int>& wires,
                                    std::span<Random> streams) override {
    std::vector<std::pair<double, size_t>> draws;
    for (Random& stream : streams) draws.emplace_back(stream.uniform(), draws.size());
    std::ranges::sort(draws);
    // Summing over the other wires is quicker than searching the whole state.
    const bool is_narrow = wires.size() + 4 <= size_t(reg_.wires);
    std::vector<uint64_t> indices(draws.size()), rows(draws.size());
    if (is_narrow) {
      std::vector<double> sums = state_.marginal(wires);
      std::partial_sum(sums.begin(), sums.end(), sums.begin());
      for (size_t i = 0; i < draws.size(); ++i) {
        indices[i] = std::lower_bound(sums.begin(), sums.end() - 1, draws[i].first * sums.back()) -
                     sums.begin();
      }
    } else {
      std::vector<double> points;
      for (const auto& draw : draws) points.push_back(draw.first);
      state_.sample(points, indices);
    }
    for (size_t i = 0; i < draws.size(); ++i) {
      for (size_t k = 0; k < wires.size(); ++k) {
        const size_t bit = is_narrow ? wires.size() - 1 - k : reg_.wires - 1 - wires[k];
        rows[draws[i].second] |= (indices[i] >> bit & 1) << k;
      }
    }
    return rows;
  }

 private:
  static bool is_diagonal(const Matrix& matrix) {
    for (size_t i = 0; i < matrix.entries.size(); ++i) {
      if (i % (matrix.size + 1) != 0 && matrix.entries[i] != 0.0) return false;
    }
    return true;
  }

  static double trace(const Matrix& matrix) {
    double sum = 0;
    for (size_t i = 0; i < matrix.size; ++i) sum += matrix(i, i).real();
    return sum;
  }

  Matrix reduced(const std::vector<int>& wires, bool only_diagonal) const {
    Matrix density(size_t{1} << wires.size());
    if (only_diagonal) {
      const std::vector<double> weights = state_.marginal(wires);
      for (size_t i = 0; i < density.size; ++i) density(i, i) = weights[i];
      return density;
    }
    Readout readout;
    readout.kind = Readout::Kind::kDensity;
    readout.wires = wires;
    double* const reals = reinterpret_cast<double*>(density.entries.data());
    state_.read(*make_plan(reg_, {}, {&readout, 1}), {}, {&reals, 1});
    return density;
  }

  void keep_in_range(double weight) {
    if (weight > 0 && weight < kLeastWeight) state_.scale(1 / weight);
  }

  Register reg_;
  State state_;
};

class Trajectories final : public Simulator {
 public:
  explicit Trajectories(const Setup& setup) : setup_(setup), lanes_(setup) {}

  double bytes(int, bool) const override { return 3 * state_bytes(); }

  std::shared_ptr<const Prepared> prepare(const Blueprint& blueprint) const override {
    return std::make_shared<Unbound>(blueprint);
  }

  std::shared_ptr<SimulatedState> start(int) override {
    if (!setup_.draws()) fail("The simulator 'trajectories' needs shots.");
    return make_ensemble(
        setup_, std::make_unique<Trajectory>(register_of(setup_)), state_bytes(),
        [](NumberedOperations gates, const Setup& setup) {
          return std::shared_ptr<const Passage>(new QuietPassage(std::move(gates), setup));
        });
  }

  const Sampler* as_sampler() const override { return &lanes_; }

 private:
  double state_bytes() const { return bytes_needed(register_of(setup_), 0, false); }

  const Setup& setup_;
  const LaneSampler lanes_;
};

}  // namespace

std::unique_ptr<Simulator> make_trajectories(const Setup& setup) {
  return std::make_unique<Trajectories>(setup);
}

}  // namespace ketjit::runtime
