#include "simulators/dense/tangent_vector.hpp"

#include "simulators/dense/engine/plan.hpp"
#include "simulators/dense/engine/simulation.hpp"
#include "support/error.hpp"

namespace ketjit::runtime {
namespace {

class TangentVector final : public TangentState {
 public:
  TangentVector(Tangents state, PlanOf plan_of) : state_(std::move(state)), plan_of_(plan_of) {}

  std::unique_ptr<TangentState> with_tangent() const override {
    Tangents both(state_.layout(), 1);
    copy_bytes(both.data()[0], state_.data()[0], bytes());
    clear_bytes(both.data()[1], bytes());
    return std::make_unique<TangentVector>(std::move(both), plan_of_);
  }

  void become_tangent() override { state_.keep_only(1); }

  void apply(const Prepared& prepared, const Parameters& parameters) override {
    const Plan& plan = plan_of_(prepared);
    if (plan.operations.empty()) return;
    Slots slots{.order = state_.count() - 1};
    std::copy_n(parameters.components.begin(), state_.count(), slots.values.begin());
    Simulation(plan.schedule(false), slots, false).apply(state_, kAnyState);
  }

  RealView view() const override {
    const Layout& layout = state_.layout();
    const bool single = layout.reg.single;
    return {state_.data()[0], bytes() / (single ? sizeof(float) : sizeof(double)), single,
            size_t(layout.width)};
  }

 private:
  size_t bytes() const { return state_.layout().bytes(); }

  Tangents state_;
  PlanOf plan_of_;
};

}  // namespace

std::unique_ptr<TangentState> make_tangent_vector(const Register& reg, PlanOf plan_of) {
  if (reg.mixed) malformed("a density matrix has no tangent states");
  Tangents state(Layout(reg, false), 0);
  state.reset();
  return std::make_unique<TangentVector>(std::move(state), plan_of);
}

}  // namespace ketjit::runtime
