// A matrix product state.
#pragma once

#include "simulators/mps/cut.hpp"
#include "simulators/mps/words.hpp"

namespace ketjit::runtime::mps {

// A tensor [left bond, bit, right bond] for each site, with the left bond as its rows. All but that
// of the centre are isometries towards it, so a cut beside the centre is the best that there is.
// No tensor is ever changed, so copies are cheap.
class Chain {
 public:
  Chain(int sites, BondLimits limits);
  // In these, the first site has the lowest bit.
  static Chain of_amplitudes(const Matrix& amplitudes, int sites, BondLimits limits);
  Tensor amplitudes() const;

  int size() const { return static_cast<int>(sites_.size()); }
  const Tensor& operator[](int site) const { return sites_[site]; }
  const Losses& losses() const { return losses_; }
  double weight() const { return sites_[centre_].value.weight(); }
  bool is_finite() const;

  // From now on its tensors are on this tape, or without any derivative if that is null.
  void follow(Tape* tape);
  void drop_tangents();
  void start_again_with(BondLimits limits);
  void move_centre(int site);
  void scale(double factor);

  // An operator on one site must be unitary, unless the centre is there.
  void apply_to_site(int site, const Mixer& mixer, const Tensor& coefficients);
  // On this site and the next. The centre ends on the side that is asked for.
  void apply_to_pair(int site, const Mixer& mixer, const Tensor& coefficients, bool to_right);
  void apply(const Mpo& mpo, const Tensor& coefficients);

 private:
  void step_left(const BondLimits& limits);

  std::vector<Tensor> sites_;
  int centre_ = 0;
  BondLimits limits_;
  Losses losses_;
};

// Carries `left`, the overlap of the sites before the operator as [bra's bond, ket's bond], across
// it.
Tensor sandwich(Tensor left, const Chain& bra, const Mpo& mpo, const Tensor& coefficients,
                const Chain& ket);

}  // namespace ketjit::runtime::mps
