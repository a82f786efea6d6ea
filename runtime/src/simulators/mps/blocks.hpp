// A circuit as blocks, each of which costs one cut of every bond that it spans.
#pragma once

#include "simulators/mps/chain.hpp"
#include "simulators/mps/terms.hpp"

namespace ketjit::runtime::mps {

// Any gates on one site or on two neighbours, or else one gate that is wide.
struct Block {
  bool is_wide() const { return last - first > 1; }
  bool is_wanted(const Numbers& numbers) const;

  // The block is the sum of its words, each times its coefficient.
  Words words() const;
  Tensor coefficients(const Numbers& numbers) const;
  void apply(Chain& chain, const Tensor& coefficients) const;
  void apply_adjoint(Chain& chain, const Matrix& coefficients) const;

  int first = 0, last = 0;
  std::vector<Terms> gates{};
  std::vector<Mixer> matrices{};  // Of each gate, unless the block is wide.
  Mpo mpo{};                      // If it is.
  bool to_right = true;           // Where the next block is.
};

// In an order that keeps the centre's way short.
std::vector<Block> blocks_of(std::span<const Operation> operations, int sites);

}  // namespace ketjit::runtime::mps
