// The simulator that holds only the amplitudes with the right numbers of ones. A state starts as
// one basis state, and its sector widens as gates join its wires into groups.
#include <algorithm>
#include <cmath>

#include "simulators/subspace/plan.hpp"
#include "simulators/subspace/sampling.hpp"
#include "simulators/tangent_states.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"

namespace ketjit::runtime {
namespace {

using namespace subspace;

const SectorPlan& own(const Prepared& prepared) { return static_cast<const SectorPlan&>(prepared); }

class SectorState final : public SimulatedState, public TangentState {
 public:
  explicit SectorState(Amplitudes state) : state_(std::move(state)) {}

  std::shared_ptr<SimulatedState> copy() const override {
    return std::make_shared<SectorState>(*this);
  }

  void apply(const Prepared& prepared, const Parameters& parameters) override {
    const Steps& steps = own(prepared).steps();
    require_unturned(steps.touched | steps.flips | steps.hadamards);
    own(prepared).apply(state_, parameters);
    hadamards_ |= steps.hadamards;
  }

  OutcomeWeights weigh(const Measurement& measurement, int64_t, Random) override {
    return {weights(measurement.wire, 1)};
  }

  void read(const std::shared_ptr<const Prepared>& prepared, const Parameters& parameters,
            std::span<double* const> results, Random) override {
    require_unturned(~Wires{0});
    own(*prepared).read(state_, parameters, results);
  }

  bool can_be_sampled() const override { return std::isfinite(weight()) && weight() > 0; }

  void sample(const Draw& draw, std::function<void(const BitRows&)> take) override {
    draw_shots(state_, hadamards_, draw, take);
  }

  void normalise() override {
    const double total = weight(), factor = total > 0 ? 1 / std::sqrt(total) : 1;
    for (int c = 0; c < state_.components(); ++c) {
      for (double& real : std::span(state_.data(c), state_.reals())) real *= factor;
    }
  }

  std::array<double, 2> weigh_with_tangents(int wire) const override {
    return weights(wire, state_.components());
  }

  void pull(const Prepared& prepared, const Values& values,
            std::span<const double* const> cotangents, std::array<double*, 2> gradients) override {
    own(prepared).read_and_pull(state_, values.parameters(), {},
                                {cotangents, values.wanted().data(), gradients});
  }

  std::unique_ptr<TangentState> with_tangent() const override {
    Amplitudes both = state_.zeros(2);
    add_scaled(1, state_.data(0), both.data(0), state_.reals());
    return std::make_unique<SectorState>(std::move(both));
  }

  void become_tangent() override { state_.keep_only(1); }

  RealView view() const override {
    return {state_.data(0), state_.reals(), false, state_.planes() > 1 ? state_.reals() / 2 : 0};
  }

 private:
  void require_unturned(Wires wires) const {
    if (wires & hadamards_) fail("A Hadamard gate leaves the sector, so 'subspace' cannot run it.");
  }

  double weight() const { return dot(state_.data(0), state_.data(0), state_.reals()); }

  std::array<double, 2> weights(int wire, int components) const {
    require_unturned(only(wire));
    std::array<double, 2> sums{};
    for (const int bit : {0, 1}) {
      const Moves moves = state_.sector()->moves({only(wire), bit ? only(wire) : 0});
      for (int c = 0; c < components; ++c) {
        for (int plane = 0; plane < state_.planes(); ++plane) {
          const Ends ends = state_.ends(c, plane, plane);
          sums[bit] += overlap(with_signs(moves), {1, 0}, ends, ends);
        }
      }
    }
    return sums;
  }

  Amplitudes state_;
  Wires hadamards_ = 0;  // They wait for the shots to be drawn.
};

// Its options are the bytes that a state is expected to take, and then for each wire twice the
// number of its group, plus its bit in `Advice::prepared`.
class Subspace final : public Simulator, BatchSimulator, TangentSimulator {
 public:
  explicit Subspace(const Setup& setup) : setup_(setup) {
    const std::vector<int64_t>& options = setup.options;
    const auto is_valid = [&](int64_t x) { return x >= 0 && x / 2 < setup.wires; };
    if (setup.wires > kMostSectorWires || std::ssize(options) != 1 + setup.wires ||
        !std::all_of(options.begin() + 1, options.end(), is_valid)) {
      malformed("the options do not fit the subspace simulator");
    }
  }

  // Only the run knows its sector, and checks that itself. This decides which states are kept.
  double bytes(int order, bool pull) const override {
    const double state = std::clamp<double>(setup_.options[0], 0, limits::kTicketBytes / 4);
    return std::ldexp(state, order) * (pull ? 3 : 1);
  }

  std::shared_ptr<const Prepared> prepare(const Blueprint& blueprint) const override {
    Advice advice{std::vector<Wires>(setup_.wires)};
    for (int wire = 0; wire < setup_.wires; ++wire) {
      advice.groups[setup_.options[1 + wire] / 2] |= only(wire);
      advice.prepared |= setup_.options[1 + wire] % 2 ? only(wire) : 0;
    }
    std::erase(advice.groups, 0);
    return std::make_shared<SectorPlan>(blueprint, setup_.wires, std::move(advice));
  }

  std::shared_ptr<SimulatedState> start(int order) override {
    return std::make_shared<SectorState>(Amplitudes::vacuum(1 << order));
  }

  const BatchSimulator* as_batch_simulator() const override { return this; }
  const TangentSimulator* as_tangent_simulator() const override { return this; }

 private:
  void evaluate(const Prepared& prepared, const Job& job) const override {
    if (own(prepared).steps().hadamards) malformed("an exact result follows a Hadamard gate");
    own(prepared).evaluate(job);
  }

  std::unique_ptr<TangentState> start_tangents() const override {
    return std::make_unique<SectorState>(Amplitudes::vacuum(1));
  }

  const Setup& setup_;
};

}  // namespace

std::unique_ptr<Simulator> make_subspace(const Setup& setup) {
  return std::make_unique<Subspace>(setup);
}

}  // namespace ketjit::runtime
