// The state vector and the density matrix, which the engine simulates.
#include <algorithm>
#include <cmath>

#include "program/channels.hpp"
#include "simulators/dense/batches.hpp"
#include "simulators/dense/engine/engine.hpp"
#include "simulators/dense/sampling.hpp"
#include "simulators/dense/tangent_vector.hpp"
#include "simulators/lanes/lanes.hpp"
#include "simulators/simulator.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

struct DensePlan final : Prepared {
  struct Channel {
    int64_t slot;
    size_t wires;
  };

  DensePlan(const Register& reg, const Blueprint& blueprint)
      : state_bytes(bytes_needed(reg, 0, false)) {
    std::span<const Operation> operations = blueprint.operations;
    std::vector<Operation> anonymous;
    if (Expansion::is_needed(operations)) {
      anonymous.assign(operations.begin(), operations.end());
      expansion = Expansion(anonymous, blueprint.slots);
      operations = anonymous;
    }
    plan = make_plan(reg, operations, blueprint.readouts);
    for (const Operation& operation : operations) {
      for (const bool pull : {false, true}) {
        if (kind_of(operation) != GateKind::kEvolution) break;
        spare[pull] = std::max(spare[pull], spare_states(operation, pull));
      }
      if (kind_of(operation) != GateKind::kChannel) continue;
      channels.push_back({operation.slot, operation.wires.size()});
    }
  }

  bool expands() const { return !expansion.channels().empty(); }

  // Throws unless its evolutions fit beside so many states that are yet to be allocated.
  void require_room(int states, int order, bool pull) const {
    if (spare[pull] == 0) return;
    require_memory(std::ldexp(state_bytes, order) * (states + spare[pull]), "This evolution");
  }

  const double state_bytes;
  std::array<int, 2> spare{};  // For a value, and for a pull.
  std::shared_ptr<const Plan> plan;
  Expansion expansion;
  std::vector<Channel> channels;
};

const DensePlan& own(const Prepared& prepared) { return static_cast<const DensePlan&>(prepared); }

// What the engine reads: with the superoperators of named channels, if there are any.
class EngineNumbers {
 public:
  EngineNumbers(const DensePlan& plan, const Parameters& given, const uint8_t* marks = nullptr)
      : parameters(given), wanted(marks) {
    if (!plan.expands()) return;
    for (int c = 0; c < 1 << given.order; ++c) {
      if (!given.components[c]) continue;
      components_[c] = plan.expansion.extend(given.components[c], c > 0);
      parameters.components[c] = components_[c].data();
    }
    if (marks) wanted = (wanted_ = plan.expansion.extend_marks(marks)).data();
  }
  EngineNumbers(const EngineNumbers&) = delete;

  Parameters parameters;
  const uint8_t* wanted;

 private:
  std::array<std::vector<double>, 4> components_;
  std::vector<uint8_t> wanted_;
};

class DenseState final : public SimulatedState {
 public:
  DenseState(const Register& reg, int order) : wires_(reg.wires), state_(reg, order) {}

  std::shared_ptr<SimulatedState> copy() const override {
    return std::make_shared<DenseState>(*this);
  }

  void apply(const Prepared& prepared, const Parameters& parameters) override {
    own(prepared).require_room(0, parameters.order, false);
    state_.apply(*own(prepared).plan, EngineNumbers(own(prepared), parameters).parameters);
  }

  OutcomeWeights weigh(const Measurement& measurement, int64_t, Random) override {
    return {state_.weights(measurement.wire)};
  }

  void read(const std::shared_ptr<const Prepared>& prepared, const Parameters& parameters,
            std::span<double* const> results, Random) override {
    state_.read(*own(*prepared).plan, parameters, results);
  }

  bool can_be_sampled() const override {
    if (wires_ == 0) return true;
    const double total = weight();
    return std::isfinite(total) && total > 0;
  }

  void sample(const Draw& draw, std::function<void(const BitRows&)> take) override {
    draw_shots(state_, wires_, draw, take);
  }

  void normalise() override {
    if (const double total = weight(); total > 0) state_.scale(1 / total);
  }

  std::array<double, 2> weigh_with_tangents(int wire) const override {
    return state_.weights_with_tangents(wire);
  }

  void pull(const Prepared& prepared, const Values& values,
            std::span<const double* const> cotangents, std::array<double*, 2> gradients) override {
    const DensePlan& plan = own(prepared);
    const EngineNumbers numbers(plan, values.parameters(), values.wanted().data());
    plan.require_room(1, numbers.parameters.order, true);
    const int expanded = plan.expands() ? 1 << numbers.parameters.order : 0;
    std::array<std::vector<double>, 2> extended;
    std::array<double*, 2> targets = gradients;
    for (int c = 0; c < expanded; ++c) {
      extended[c].resize(plan.expansion.all_slots());
      targets[c] = extended[c].data();
    }
    std::move(state_).pull(*plan.plan, numbers.parameters, cotangents, targets, numbers.wanted);
    for (int c = 0; c < expanded; ++c) plan.expansion.fold(extended[c], gradients[c]);
  }

 private:
  double weight() const {
    const auto [zero, one] = state_.weights(0);
    return zero + one;
  }

  int wires_;
  State state_;
};

bool wants_noise(const Simulator::Applied& applied) {
  const DensePlan& plan = own(applied.prepared);
  const std::vector<uint8_t>& wanted = applied.values.wanted();
  const auto is_wanted = [&](int64_t slot) { return slot < std::ssize(wanted) && wanted[slot]; };
  return std::ranges::any_of(plan.channels, is_wanted, &DensePlan::Channel::slot) ||
         std::ranges::any_of(plan.expansion.channels(), [&](const Expansion::Channel& channel) {
           return std::ranges::any_of(channel.strengths, is_wanted);
         });
}

class DenseSimulator final : public Simulator, BatchSimulator, TangentSimulator {
 public:
  DenseSimulator(const Setup& setup, bool mixed)
      : reg_{setup.wires, mixed, setup.single}, order_(setup.order), lanes_(setup) {}

  double bytes(int order, bool pull) const override { return bytes_needed(reg_, order, pull); }

  std::shared_ptr<const Prepared> prepare(const Blueprint& blueprint) const override {
    return std::make_shared<DensePlan>(reg_, blueprint);
  }

  std::shared_ptr<SimulatedState> start(int order) override {
    return std::make_shared<DenseState>(reg_, order);
  }

  // A density matrix and its tangent can both vanish in a branch that has a gradient. So one more
  // direction stands in for all that the gradient may take. It has depolarisation, which reaches
  // whatever any change of a channel does, as from the noise strength 0. And it has the tangent,
  // along which a branch with any curvature has some.
  std::array<double, 2> weigh_for_gradient(std::span<const Applied> branch,
                                           int wire) const override {
    if (order_ == 0 && std::ranges::none_of(branch, wants_noise)) return {};
    State state(reg_, order_ + 1);
    for (const auto& [prepared, values] : branch) {
      const DensePlan& plan = own(prepared);
      EngineNumbers numbers(plan, values.parameters(), values.wanted().data());
      Parameters& parameters = numbers.parameters;
      std::vector<double> direction(plan.expands() ? plan.expansion.all_slots() : values.size());
      for (const auto& [slot, wires] : plan.channels) {
        if (numbers.wanted[slot] && direction[slot] == 0) {
          add_depolarisation(wires, &direction[slot]);
        }
      }
      for (size_t slot = 0; order_ > 0 && slot < direction.size(); ++slot) {
        direction[slot] += parameters.components[1][slot];
      }
      parameters.components[1 << parameters.order++] = direction.data();
      state.apply(*plan.plan, parameters);
    }
    return state.weights_with_tangents(wire);
  }

  const BatchSimulator* as_batch_simulator() const override { return this; }
  const TangentSimulator* as_tangent_simulator() const override { return this; }
  const sampling::Sampler* as_sampler() const override { return reg_.mixed ? nullptr : &lanes_; }

 private:
  std::unique_ptr<TangentState> start_tangents() const override {
    return make_tangent_vector(reg_, [](const Prepared& x) -> const Plan& { return *own(x).plan; });
  }

  void evaluate(const Prepared& prepared, const Job& job) const override {
    const DensePlan& plan = own(prepared);
    const bool pulls = !job.cotangents.empty();
    plan.require_room(1 + pulls, 0, pulls);
    if (plan.expands()) return evaluate_expanded(*plan.plan, plan.expansion, job);
    ketjit::evaluate(*plan.plan, job);
  }

  const Register reg_;
  const int order_;
  const LaneSampler lanes_;
};

}  // namespace

std::unique_ptr<Simulator> make_state_vector(const Setup& setup) {
  return std::make_unique<DenseSimulator>(setup, false);
}

std::unique_ptr<Simulator> make_density_matrix(const Setup& setup) {
  return std::make_unique<DenseSimulator>(setup, true);
}

}  // namespace ketjit::runtime
