// The built-in simulators: state vectors and density matrices, with derivatives to second order.
//
// Everything here may be called from many threads at once, on different states. Failures are
// exceptions derived from std::exception, whose text is fit for users.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "program/operation.hpp"
#include "simulators/job.hpp"

namespace ketjit {

struct Register {
  int wires = 0;
  bool mixed = false;   // A density matrix, not a state vector.
  bool single = false;  // complex64. Parameters, results and gradients are always doubles.
  bool operator==(const Register&) const = default;
};

// The structure of a circuit, prepared for a simulator. Immutable.
class Plan;

// Plans are cached by structure, in bounded memory. Channels must come as superoperators.
std::shared_ptr<const Plan> make_plan(const Register& reg, std::span<const Operation> operations,
                                      std::span<const Readout> readouts);

// A state and its 2^order - 1 tangents. It starts as |0...0>, and is never normalised implicitly.
class State {
 public:
  State(const Register& reg, int order);
  State(const State&);
  State(State&&) noexcept;
  State& operator=(State&&) noexcept;
  ~State();

  // Applies the plan's operations.
  void apply(const Plan& plan, const Parameters& parameters);

  // Adds the last component of each of the plan's readouts to its result, unless that is null.
  void read(const Plan& plan, const Parameters& parameters, std::span<double* const> results) const;

  // Consumes this state, which must be what the plan's operations make of |0...0>. Adds component c
  // of the gradient of sum(cotangent * readout) to gradients[c][slot]. The order is 0 or 1. A null
  // cotangent is zero. Only slots with a non-zero `wanted` need be right, or all if it is null.
  // Operations need not be unitary or invertible. Only here may a readout come before the end.
  void pull(const Plan& plan, const Parameters& parameters,
            std::span<const double* const> cotangents, std::array<double*, 2> gradients,
            const uint8_t* wanted) &&;

  // The probabilities, unnormalised, of 0 and 1 on a wire.
  std::array<double, 2> weights(int wire) const;

  // Those of each outcome on some wires, of which the first is the highest bit.
  std::vector<double> marginal(std::span<const int> wires) const;

  // The weights, summed over all components (for a density matrix, in absolute value): a branch may
  // be skipped only if this is negligible.
  std::array<double, 2> weights_with_tangents(int wire) const;

  // Multiplies every probability by the factor.
  void scale(double factor);

  // For ascending points in [0, 1), the basis states at which the normalised cumulative
  // probability passes them. It allocates nothing of the state's size, and ends on NaN too.
  void sample(std::span<const double> points, std::span<uint64_t> indices) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// Adds to the job's results and gradients.
void evaluate(const Plan& plan, const Job& job);

// The most bytes that such a simulation holds at once, to check before allocating.
double bytes_needed(const Register& reg, int order, bool pull);
// How many more states, each with its tangents, an evolution holds while it is applied or pulled.
int spare_states(const Operation& evolution, bool pull);

// If one of the environment's settings is not valid these give "none" and 1, and simulations throw.
const char* instruction_set() noexcept;
int thread_count() noexcept;
void set_thread_count(int count) noexcept;  // 0 follows the CPU affinity.

// Frees cached plans and idle buffers.
void release_caches();

// Long computations call this on the calling thread at least every 0.2 s. It may throw.
void set_interrupt_check(void (*check)());

}  // namespace ketjit
