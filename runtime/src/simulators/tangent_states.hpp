// What a simulator with TANGENT_STATES adds, for the metric tensor.
#pragma once

#include "simulators/simulator.hpp"

namespace ketjit::runtime {

// Amplitudes as reals. States that the same operations have made have the same layout.
struct RealView {
  const void* data = nullptr;
  size_t size = 0;
  bool single = false;
  // So many real parts and so many imaginary parts take turns. With 0, all amplitudes are real.
  size_t run = 0;
};

// A state, with or without one tangent.
class TangentState {
 public:
  virtual ~TangentState() = default;

  // A copy of a state that has no tangent, with the tangent zero.
  virtual std::unique_ptr<TangentState> with_tangent() const = 0;
  // Becomes its tangent, and has none.
  virtual void become_tangent() = 0;
  virtual void apply(const Prepared& prepared, const Parameters& parameters) = 0;
  virtual RealView view() const = 0;
};

class TangentSimulator {
 public:
  // |0...0>, without a tangent.
  virtual std::unique_ptr<TangentState> start_tangents() const = 0;

 protected:
  ~TangentSimulator() = default;
};

}  // namespace ketjit::runtime
