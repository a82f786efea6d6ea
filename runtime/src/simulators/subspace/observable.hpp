// A sum of Pauli words, projected on a sector.
#pragma once

#include <span>

#include "program/operation.hpp"
#include "simulators/subspace/amplitudes.hpp"

namespace ketjit::runtime::subspace {

class Observable {
 public:
  // It is zero outside the states that the controls accept.
  Observable(const Sector& sector, std::span<const PauliTerm> terms,
             const Transition& controls = {});

  // Adds the sum with these coefficients, times a component of the state, to one of `out`.
  void add(const double* values, const Amplitudes& state, int component, Amplitudes& out,
           int target) const;

  // The real part of its entry between two components of the state.
  double between(const double* values, const Amplitudes& state, int bra, int ket) const;

  // Adds the gradient of such an entry, times a factor, for the wanted coefficients.
  void pull(const Amplitudes& bras, int bra, const Amplitudes& kets, int ket, double factor,
            const uint8_t* wanted, double* gradient) const;

 private:
  struct Summand {
    int64_t slot;
    double sign;
  };
  // The words that act alike on the pairs of one transition.
  struct Piece {
    Moves moves;
    std::vector<Summand> summands;
  };
  // Pieces that differ only in the signs of their rows, or only in those of their columns. Their
  // sum is still a product of the two, and takes one sweep.
  struct Bundle {
    bool is_imaginary, is_diagonal, sums_rows;
    std::vector<Piece> pieces;
  };

  void add_bundles(const Sector& sector, Transition transition, bool is_imaginary,
                   const std::map<Wires, std::vector<Summand>>& by_sign);
  void for_each_sweep(const double* values, int planes, auto visit) const;
  static void for_each_coupling(const Bundle& bundle, int planes, auto visit);

  std::vector<Bundle> bundles_;
};

}  // namespace ketjit::runtime::subspace
