// The readouts of a chain. All but the state itself are linear in the expectations of some words.
#pragma once

#include "simulators/mps/chain.hpp"
#include "simulators/mps/terms.hpp"

namespace ketjit::runtime::mps {

using Cotangents = std::span<const double* const>;

class Observables {
 public:
  Observables(std::span<const Readout> readouts, int sites);

  void read(const Chain& chain, const double* values, std::span<double* const> results) const;

  // Adds the gradient of the readouts' own numbers. With a tape, that is then pulled.
  void pull(const Chain& chain, const Numbers& numbers, Cotangents cotangents) const;
  // The cotangent of the state, as a state.
  Chain costate(Chain chain, const double* values, Cotangents cotangents, BondLimits limits) const;

 private:
  // Calls `visit(readout, its number, its first word)` for each.
  void for_each(const std::function<void(const Readout&, size_t, int64_t)>& visit) const;
  bool suit_amplitudes(const Chain& chain) const;
  // The loss is the sum of the words' expectations, each times its weight.
  Matrix weights(const double* values, Cotangents cotangents) const;
  // One readout that is a number. It takes half as long as the expectations of all the words.
  double sum_of(size_t readout, const Chain& chain, const double* values) const;
  // Of each word. It pulls the tape, which may be that of the chain.
  Matrix expectations(const Chain& chain, const Matrix& weights, Tape& tape) const;
  Matrix expectations(const Matrix& amplitudes) const;
  Matrix costate(const Matrix& amplitudes, const Matrix& weights, Cotangents cotangents) const;

  int sites_;
  std::vector<Readout> readouts_;
  std::vector<int64_t> first_words_;
  Words words_;
  Mpo mpo_;
};

}  // namespace ketjit::runtime::mps
