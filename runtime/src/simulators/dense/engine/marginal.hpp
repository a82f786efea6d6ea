// The probabilities of the values of some wires.
#pragma once

#include <span>

#include "simulators/dense/engine/tangents.hpp"

namespace ketjit {

// They are bilinear in two components of a state vector. A density matrix is linear in its own, so
// there the first of the two must be component 0, and the others add nothing.
class Marginal {
 public:
  Marginal(const Tangents& state, std::span<const int> wires);

  // Adds to each element's result, unless that is null.
  void add(int bra, int ket, std::span<double* const> results) const;

  // Adds the gradient, at the state's component `source`, to a component of the costate.
  void pull(std::span<const double* const> cotangents, int source, Tangents& costate,
            int component) const;

 private:
  static constexpr int kBits = 9;  // A block has up to 2^kBits amplitudes, of all elements.

  Mask outcome(Mask basis_state) const { return combine(images_, basis_state); }
  size_t chunks() const;

  const Tangents& state_;
  const Layout& layout_;
  Mask images_[64] = {};  // The outcome's bit for each bit of a basis state.
  int low_bits_;          // The bits of a basis state within a block.
  size_t packs_;          // In a block.
  Mask low_[1 << kBits];  // The outcomes within a block.

  // The bits that select a block, those that are summed over first.
  Mask high_[64];
  int high_bits_ = 0, summed_bits_ = 0;
};

}  // namespace ketjit
