#include "simulators/dense/engine/evolution/evolution.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "program/gates.hpp"
#include "simulators/dense/engine/threads.hpp"

namespace ketjit {
namespace {

// Calls visit(first slot of a polynomial's coefficients, its value at the time).
template <typename Visit>
void for_each_polynomial(const Motion& motion, double time, Visit visit) {
  const double x = 2 * time - 1;
  double value = 1, before = x;
  for (size_t j = 0; j < motion.generator.polynomials; ++j) {
    visit(motion.slot + j * motion.generator.words, value);
    before = std::exchange(value, 2 * x * value - before);
  }
}

// Holds the amplitudes that fail the controls. They leave zeros, which no evolution moves.
class Uncontrolled {
 public:
  Uncontrolled(const Wide& wide, Tangents& state) : wide_(wide), state_(state) {
    if (!wide.controls) return;
    kept_.emplace(state.layout(), std::countr_zero(unsigned(state.count()))).assign(state);
    for_each([&](int c, Mask index) { state_.amplitudes(c).set(index, 0); });
  }

  void put_back() {
    if (!kept_) return;
    for_each([&](int c, Mask index) {
      state_.amplitudes(c).set(index, kept_->amplitudes(c).get(index));
    });
  }

 private:
  template <typename Visit>
  void for_each(Visit visit) const {
    for (int c = 0; c < state_.count(); ++c) {
      for (Mask index = 0; index < state_.layout().amplitudes(); ++index) {
        if (index % (1 << 16) == 0) poll();
        if ((index & wide_.controls) != wide_.control_values) visit(c, index);
      }
    }
  }

  const Wide& wide_;
  Tangents& state_;
  std::optional<Tangents> kept_;
};

}  // namespace

double Motion::bound() const {
  double sum = 0;
  for (size_t i = 0; i < generator.polynomials * generator.words; ++i) {
    sum += std::abs(slots.real(0, slot + i));
  }
  return sum;
}

void Motion::coefficients_at(double time, WordNumbers& coefficients) const {
  for (int c = 0; c < slots.components(); ++c) {
    std::ranges::fill(coefficients[c], 0);
    if (!slots.values[c]) continue;
    for_each_polynomial(*this, time, [&](int64_t first, double value) {
      for (size_t k = 0; k < generator.words; ++k) {
        coefficients[c][k] += value * slots.values[c][first + k];
      }
    });
  }
}

void Motion::add_gradient(double time, const WordNumbers& gradient) const {
  for (int c = 0; c < slots.components(); ++c) {
    if (!slots.gradients[c]) continue;
    for_each_polynomial(*this, time, [&](int64_t first, double value) {
      for (size_t k = 0; k < generator.words; ++k) {
        slots.gradients[c][first + k] += value * gradient[c][k];
      }
    });
  }
}

void apply_evolution(const Wide& wide, const Slots& slots, Tangents& state) {
  const Motion motion{*wide.generator, slots, wide.slot, wide.transpose, false};
  Uncontrolled rest(wide, state);
  (motion.generator.polynomials == 1 ? expand : integrate)(motion, state);
  rest.put_back();
}

void reverse_evolution(const Wide& wide, const Slots& slots, Tangents& state, Tangents& costate) {
  const Motion motion{*wide.generator, slots, wide.slot, wide.transpose,
                      any_marked(slots.wanted, wide.slot, wide.reals())};
  Uncontrolled rest(wide, state), rest_of_costate(wide, costate);
  (motion.generator.polynomials == 1 ? reverse_expansion : reverse_integration)(motion, state,
                                                                                costate);
  rest.put_back();
  rest_of_costate.put_back();
}

int spare_states(const Operation& operation, bool pull) {
  const int moved = 1 + pull, held = operation.controls.empty() ? 0 : moved;
  return held + (gate_table()[operation.gate].polynomials == 1 ? 1 + moved : 4 * moved);
}

}  // namespace ketjit
