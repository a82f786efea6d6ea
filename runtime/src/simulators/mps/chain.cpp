#include "simulators/mps/chain.hpp"

#include <algorithm>

#include "support/interrupt.hpp"

namespace ketjit::runtime::mps {
namespace {

// With the bit among the rows.
Tensor tall(const Tensor& site) { return site.with_rows(2 * site.value.rows); }

// Joins the next site to [rows, operator's bond, state's bond], and applies the operator there. The
// result has `rows` and the bit as its rows.
Tensor absorb(const Tensor& left, const Tensor& site, const Mixer& mixer,
              const Tensor& coefficients) {
  check_interrupt();
  const int64_t rows = left.value.rows;
  const Tensor joined = product(left.with_rows(rows * mixer.ins / 2), site);
  return tall(mix(joined, rows, mixer, coefficients));
}

}  // namespace

Chain::Chain(int sites, BondLimits limits) : limits_(limits) {
  const Matrix zero = Matrix::zeros(1, 2);
  zero(0) = 1;
  sites_.assign(sites, {zero});
}

Chain Chain::of_amplitudes(const Matrix& amplitudes, int sites, BondLimits limits) {
  Chain chain(sites, limits);
  Tensor rest{amplitudes.with_rows(1)};
  for (; chain.centre_ + 1 < sites; ++chain.centre_) {
    const Factors factors = cut(tall(rest), limits, false, chain.losses_);
    chain.sites_[chain.centre_] = factors.isometry.with_rows(rest.value.rows);
    rest = factors.rest;
  }
  chain.sites_.back() = rest;
  return chain;
}

Tensor Chain::amplitudes() const {
  Tensor all{Matrix::identity(1)};
  for (const Tensor& site : sites_) all = tall(product(all, site));
  return all;
}

bool Chain::is_finite() const {
  return std::ranges::all_of(sites_, [](auto& site) { return std::isfinite(site.value.weight()); });
}

void Chain::follow(Tape* tape) {
  for (Tensor& site : sites_) site.node = tape ? tape->add_node(Matrix()) : Node();
  if (!tape) drop_tangents();
}

void Chain::drop_tangents() {
  for (Tensor& site : sites_) site.tangent = {};
}

void Chain::start_again_with(BondLimits limits) {
  limits_ = limits;
  losses_ = {};
}

void Chain::scale(double factor) {
  sites_[centre_] = {sites_[centre_].value.copy()};
  sites_[centre_].value.scale(factor);
}

void Chain::move_centre(int site) {
  for (; centre_ < site; ++centre_) {
    const Factors factors = cut(tall(sites_[centre_]), {}, false, losses_);
    sites_[centre_] = factors.isometry.with_rows(sites_[centre_].value.rows);
    sites_[centre_ + 1] = product(factors.rest, sites_[centre_ + 1]);
  }
  while (centre_ > site) step_left({});
}

void Chain::step_left(const BondLimits& limits) {
  const Factors factors = cut(transposed(sites_[centre_]), limits, true, losses_);
  sites_[centre_--] = transposed(factors.isometry);
  Tensor& site = sites_[centre_];
  site = product(tall(site), transposed(factors.rest)).with_rows(site.value.rows);
}

void Chain::apply_to_site(int site, const Mixer& mixer, const Tensor& coefficients) {
  sites_[site] = mix(sites_[site], sites_[site].value.rows, mixer, coefficients);
}

void Chain::apply_to_pair(int site, const Mixer& mixer, const Tensor& coefficients, bool to_right) {
  move_centre(std::clamp(centre_, site, site + 1));
  Tensor &left = sites_[site], &right = sites_[site + 1];
  const int64_t rows = left.value.rows;
  const Tensor both = tall(mix(product(tall(left), right), rows, mixer, coefficients));
  const bool may_be_full = 2 * right.value.rows > limits_.most_rank;
  const Factors factors = cut(to_right ? both : transposed(both), limits_, may_be_full, losses_);
  left = (to_right ? factors.isometry : transposed(factors.rest)).with_rows(rows);
  right = to_right ? factors.rest : transposed(factors.isometry);
  centre_ = site + to_right;
}

// The way there is exact, and the way back truncates.
void Chain::apply(const Mpo& mpo, const Tensor& coefficients) {
  move_centre(mpo.first);
  Tensor rest{Matrix::identity(sites_[centre_].value.rows)};
  for (const Mixer& mixer : mpo.sites) {
    const int64_t rows = rest.value.rows;
    const Tensor joined = absorb(rest, sites_[centre_], mixer, coefficients);
    if (&mixer == &mpo.sites.back()) {
      sites_[centre_] = joined.with_rows(rows);
      break;
    }
    const Factors factors = cut(joined, {}, false, losses_);
    sites_[centre_++] = factors.isometry.with_rows(rows);
    rest = factors.rest;
  }
  while (centre_ > mpo.first) step_left(limits_);
}

Tensor sandwich(Tensor left, const Chain& bra, const Mpo& mpo, const Tensor& coefficients,
                const Chain& ket) {
  int site = mpo.first;
  for (const Mixer& mixer : mpo.sites) {
    left = product(tall(bra[site]), absorb(left, ket[site], mixer, coefficients), Dagger::kFirst);
    ++site;
  }
  return left;
}

}  // namespace ketjit::runtime::mps
