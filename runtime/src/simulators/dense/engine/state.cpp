#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

#include "simulators/dense/engine/marginal.hpp"
#include "simulators/dense/engine/plan.hpp"
#include "simulators/dense/engine/readouts.hpp"
#include "simulators/dense/engine/simulation.hpp"
#include "simulators/dense/engine/threads.hpp"

namespace ketjit {
namespace {

bool reads_any(const Readout& readout, const uint8_t* marks) {
  const auto is_marked = [&](const PauliTerm& term) { return any_marked(marks, term.slot, 1); };
  return any_marked(marks, readout.slot, readout.size) ||
         std::ranges::any_of(readout.terms, is_marked);
}

}  // namespace

struct State::Impl {
  Impl(const Layout& layout, int order) : order(order), tangents(layout, order) {}

  const Schedule& schedule_of(const Plan& plan) const {
    if (plan.reg != tangents.layout().reg) {
      throw std::invalid_argument("The plan is for another register than the state.");
    }
    return plan.schedule(false);
  }

  // Components that the parameters lack are zero.
  Slots slots_of(const Parameters& parameters) const {
    Slots slots{.order = order};
    std::copy_n(parameters.components.begin(), 1 << std::min(order, parameters.order),
                slots.values.begin());
    return slots;
  }

  // Calls visit(basis state, one component's diagonal entry or squared amplitude) until it says no.
  template <typename Visit>
  void scan(int component, Visit visit) const {
    const Register& reg = tangents.layout().reg;
    const Amplitudes amplitudes = tangents.amplitudes(component);
    for (Mask x = 0; x < bit(reg.wires); ++x) {
      if (x % (1 << 16) == (1 << 16) - 1) poll();
      const Complex z = amplitudes.get(reg.mixed ? density_index(x, x) : x);
      if (!visit(x, reg.mixed ? z.real() : z.real() * z.real() + z.imag() * z.imag())) return;
    }
  }

  int order;
  Tangents tangents;
  Start start = kZeroState;
};

State::State(const Register& reg, int order) {
  if (order < 0 || order > 2) throw std::invalid_argument("A state has at most two directions.");
  impl_ = std::make_unique<Impl>(Layout(reg, false), order);
  impl_->tangents.reset();
}

State::State(const State& other)
    : impl_(std::make_unique<Impl>(other.impl_->tangents.layout(), other.impl_->order)) {
  impl_->tangents.assign(other.impl_->tangents);
  impl_->start = other.impl_->start;
}

State::State(State&&) noexcept = default;
State& State::operator=(State&&) noexcept = default;
State::~State() = default;

void State::apply(const Plan& plan, const Parameters& parameters) {
  if (plan.operations.empty()) return;
  const Slots slots = impl_->slots_of(parameters);
  Simulation(impl_->schedule_of(plan), slots, false)
      .apply(impl_->tangents, std::exchange(impl_->start, kAnyState));
}

void State::read(const Plan& plan, const Parameters& parameters,
                 std::span<double* const> results) const {
  const Schedule& schedule = impl_->schedule_of(plan);
  const Slots slots = impl_->slots_of(parameters);
  for (size_t r = 0; r < plan.readouts.size(); ++r) {
    measure(
        {plan.readouts[r], schedule.observables[r], slots, impl_->tangents, nullptr, {results[r]}});
  }
}

void State::pull(const Plan& plan, const Parameters& parameters,
                 std::span<const double* const> cotangents, std::array<double*, 2> gradients,
                 const uint8_t* wanted) && {
  const std::unique_ptr<Impl> self = std::move(impl_);
  if (self->order > 1) throw std::invalid_argument("A gradient has at most one direction.");
  const Schedule& schedule = self->schedule_of(plan);
  Slots slots = self->slots_of(parameters);
  std::copy_n(gradients.begin(), slots.components(), slots.gradients.begin());
  slots.wanted = wanted;
  Tangents costate(schedule.layout, self->order);
  costate.clear();
  std::multimap<size_t, size_t> waiting;  // The readouts, by the passes before them.
  for (size_t r = 0; r < plan.readouts.size(); ++r) {
    if (cotangents[r]) waiting.emplace(schedule.passes_before[r], r);
  }
  const Simulation::Pause pause = [&](size_t passes) {
    for (auto [at, end] = waiting.equal_range(passes); at != end; at = waiting.erase(at)) {
      const size_t r = at->second;
      measure({plan.readouts[r],
               schedule.observables[r],
               slots,
               self->tangents,
               &costate,
               {},
               {cotangents[r]}});
    }
  };
  pause(schedule.passes.size());
  Simulation simulation(schedule, slots, true);
  simulation.sweep(self->tangents, costate, pause);
  // The sweep ends at the first gate with a gradient. An earlier readout may have one of its own.
  std::erase_if(waiting,
                [&](auto entry) { return !reads_any(plan.readouts[entry.second], wanted); });
  if (!waiting.empty()) simulation.retrace(waiting.rbegin()->first, self->tangents, pause);
}

std::array<double, 2> State::weights(int wire) const {
  std::array<double, 2> sums{};
  Marginal(impl_->tangents, {&wire, 1}).add(0, 0, std::array{sums.data()});
  return sums;
}

std::vector<double> State::marginal(std::span<const int> wires) const {
  std::vector<double> sums(bit(wires.size()));
  Marginal(impl_->tangents, wires).add(0, 0, std::array{sums.data()});
  return sums;
}

std::array<double, 2> State::weights_with_tangents(int wire) const {
  const Register& reg = impl_->tangents.layout().reg;
  const Mask mask = bit(reg.wires - 1 - wire);
  std::array<double, 2> sums{};
  for (int c = 0; c < impl_->tangents.count(); ++c) {
    if (!reg.mixed) {
      Marginal(impl_->tangents, {&wire, 1}).add(c, c, std::array{sums.data()});
      continue;
    }
    impl_->scan(c, [&](Mask x, double weight) {
      sums[(x & mask) != 0] += std::abs(weight);
      return true;
    });
  }
  return sums;
}

void State::scale(double factor) {
  const Layout& layout = impl_->tangents.layout();
  const double multiplier = layout.reg.mixed ? factor : std::sqrt(factor);
  for (int c = 0; c < impl_->tangents.count(); ++c) {
    const auto multiply = [&]<typename Real>(Real* data) {
      for (size_t i = 0, end = layout.bytes() / sizeof(Real); i < end; ++i) data[i] *= multiplier;
    };
    std::byte* data = impl_->tangents.data()[c];
    layout.reg.single ? multiply(reinterpret_cast<float*>(data))
                      : multiply(reinterpret_cast<double*>(data));
  }
}

void State::sample(std::span<const double> points, std::span<uint64_t> indices) const {
  // Both scans add in the same order, and rounding never selects a state of no probability.
  double total = 0, sum = 0;
  Mask last = 0;
  impl_->scan(0, [&](Mask x, double weight) {
    if (weight > 0) {
      total += weight;
      last = x;
    }
    return true;
  });
  size_t next = 0;
  impl_->scan(0, [&](Mask x, double weight) {
    if (weight > 0) sum += weight;
    while (next < points.size() && points[next] * total < sum) indices[next++] = x;
    return next < points.size();
  });
  std::fill(indices.begin() + next, indices.begin() + points.size(), last);
}

double bytes_needed(const Register& reg, int order, bool pull) {
  const double state = std::ldexp(reg.single ? 8 : 16, index_bits(reg) + order);
  return state * (pull ? 2 + double(std::min<size_t>(checkpoint_limit(reg.mixed, state), 8)) : 1);
}

}  // namespace ketjit
