// The memory of a state in a sector, and of its tangents.
#pragma once

#include <array>
#include <complex>

#include "simulators/dense/engine/memory.hpp"
#include "simulators/subspace/kernels.hpp"

namespace ketjit::runtime::subspace {

using Complex = std::complex<double>;

// A component is a plane of real parts, and then one of imaginary parts if there are any.
class Amplitudes {
 public:
  // All zero.
  Amplitudes(std::shared_ptr<const Sector> sector, int planes, int components);
  Amplitudes(const Amplitudes& other);
  Amplitudes(Amplitudes&&) = default;
  Amplitudes& operator=(Amplitudes&&) = default;

  // |0...0>
  static Amplitudes vacuum(int components);
  Amplitudes zeros(int components) const { return {sector_, planes_, components}; }

  const std::shared_ptr<const Sector>& sector() const { return sector_; }
  int planes() const { return planes_; }
  int components() const { return components_; }
  size_t reals() const { return planes_ * sector_->size(); }

  double* data(int component, int plane = 0) const {
    return buffers_[component].doubles() + plane * sector_->size();
  }
  Ends ends(int component, int from_plane, int to_plane) const {
    return {data(component, from_plane), data(component, to_plane)};
  }

  Complex get(int component, size_t index) const {
    return {data(component)[index], planes_ > 1 ? data(component, 1)[index] : 0};
  }
  void add(int component, size_t index, Complex value) {
    data(component)[index] += value.real();
    if (planes_ > 1) data(component, 1)[index] += value.imag();
  }

  // Each basis state with these wires flipped, in another sector. What is not in it is dropped.
  void move_to(const std::shared_ptr<const Sector>& sector, int planes, Wires flips);
  void keep_only(int component);

 private:
  std::shared_ptr<const Sector> sector_;
  int planes_, components_;
  std::array<Buffer, 4> buffers_;
};

// Calls visit(a, b) for each way of sharing the directions of a component between two factors.
void for_each_share(int component, auto visit) {
  for (int a = 0; a <= component; ++a) {
    if ((a & component) == a) visit(a, component ^ a);
  }
}

}  // namespace ketjit::runtime::subspace
