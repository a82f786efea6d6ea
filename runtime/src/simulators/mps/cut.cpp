#include "simulators/mps/cut.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "simulators/mps/leading.hpp"
#include "simulators/mps/qr.hpp"

namespace ketjit::runtime::mps {
namespace {

// Shares of the norm.
constexpr double kRounding = 1e-15, kNegligibleValue = 1e-13, kNegligibleTangent = 2e-9;
// At a regular point, the derivative of a singular value is at most this many times the value.
constexpr double kSteepest = 1e5;
// Shares of a weight: the least that a Gram matrix resolves, the most that is dropped without
// looking for the best cut, and a gap that is a tie.
constexpr double kResolved = 1e-14, kSlight = 1e-13, kTie = 1e-8;

// Returns the share, unless it is only that of rounding errors.
double note_dropped(double share, const Matrix& matrix, Losses& losses) {
  if (share <= kNegligibleValue * kNegligibleValue * static_cast<double>(matrix.columns)) return 0;
  losses.weight += (1 - losses.weight) * share;
  return share;
}

// `missed` is the part of the tangent that the factors cannot hold. An isometry with a steep
// derivative loses as much again to rounding.
void note_tangent(const Matrix& missed, const Matrix& of_isometry, double weight, double dropped,
                  Losses& losses) {
  const double lost =
      std::sqrt(missed.weight() / weight) + kRounding * std::sqrt(of_isometry.weight());
  losses.tangent = std::max(losses.tangent, lost);
  losses.misses_a_direction |= lost > std::max(kNegligibleTangent, kSteepest * std::sqrt(dropped));
}

// Gives the factors their nodes. `pull` makes the matrix's cotangent from theirs.
void record(Factors& factors, Node source, std::function<Matrix(Matrix, Matrix)> pull) {
  const Matrix &isometry = factors.isometry.value, &rest = factors.rest.value;
  const Node first = factors.isometry.node = source.tape->add_node(isometry);
  const Node second = factors.rest.node = source.tape->add_node(rest);
  source.tape->on_the_way_back([=, m = isometry.rows, k = rest.rows, n = rest.columns] {
    const Matrix of_isometry = first.take(m), of_rest = second.take(k);
    source.add(pull(of_isometry ? of_isometry : Matrix::zeros(m, k),
                    of_rest ? of_rest : Matrix::zeros(k, n)));
  });
}

// What it drops is too slight to matter for the norm or the derivative.
Factors by_qr(const Tensor& matrix, const PivotedQr& qr, double weight, Losses& losses) {
  const double dropped = note_dropped(qr.dropped_weight / weight, matrix.value, losses);
  const Matrix& isometry = qr.isometry;
  Factors factors{{isometry}, {qr.rest()}};
  const bool can_turn = isometry.columns < isometry.rows;
  if (matrix.tangent) factors.rest.tangent = product(isometry, matrix.tangent, Dagger::kFirst);
  if (matrix.tangent && can_turn) {
    Matrix outside = matrix.tangent.copy();
    add_product(outside, isometry, factors.rest.tangent, Dagger::kNone, -1);
    factors.isometry.tangent = qr.divide(outside);
    add_product(outside, factors.isometry.tangent, factors.rest.value, Dagger::kNone, -1);
    note_tangent(outside, factors.isometry.tangent, weight, dropped, losses);
  }
  if (!matrix.node) return factors;
  record(factors, matrix.node, [qr, can_turn](Matrix of_isometry, Matrix of_rest) {
    const Matrix& isometry = qr.isometry;
    Matrix cotangent;
    if (can_turn) {
      const Matrix inside = product(isometry, of_isometry, Dagger::kFirst);
      add_product(of_isometry, isometry, inside, Dagger::kNone, -1);
      cotangent = qr.divide_by_adjoint(of_isometry);
    }
    add_product(cotangent, isometry, of_rest);
    return cotangent;
  });
  return factors;
}

// Divides each entry by the gap between the kept weight of its column and the dropped one of its
// row.
void divide_by_gaps(const Matrix& matrix, const std::vector<double>& weights) {
  for (int64_t kept = 0; kept < matrix.columns; ++kept) {
    for (int64_t row = 0; row < matrix.rows; ++row) {
      const double gap = weights[kept] - weights[matrix.columns + row];
      matrix(row, kept) *= gap > kTie * weights[kept] ? 1 / gap : 0;
    }
  }
}

// Projects on the first singular vectors, and restores the norm.
Factors projected(const Tensor& matrix, const Spectrum& spectrum, int64_t rank, double weight,
                  Losses& losses) {
  const std::vector<double>& weights = spectrum.weights;
  const double beyond_rank = std::accumulate(weights.begin() + rank, weights.end(), 0.0);
  const double dropped = note_dropped(beyond_rank / weight, matrix.value, losses);

  const Matrix kept = spectrum.vectors.some_columns(0, rank);
  const Matrix inside = product(kept, matrix.value, Dagger::kFirst);
  const double kept_weight = inside.weight(), scale = std::sqrt(weight / kept_weight);
  Factors factors{{kept.copy()}, {inside.copy()}};
  factors.rest.value.scale(scale);
  if (!matrix.tangent && !matrix.node) return factors;

  const Matrix others = spectrum.vectors.some_columns(rank, kept.rows - rank);
  const Matrix outside = product(others, matrix.value, Dagger::kFirst);
  if (matrix.tangent) {
    Matrix within = product(kept, matrix.tangent, Dagger::kFirst);
    Matrix beyond = product(others, matrix.tangent, Dagger::kFirst);
    Matrix turn = product(beyond, inside, Dagger::kSecond);
    add_product(turn, outside, within, Dagger::kSecond);
    divide_by_gaps(turn, weights);
    factors.isometry.tangent = product(others, turn);
    add_product(within, turn, outside, Dagger::kFirst);
    within.add(inside, overlap(matrix.value, matrix.tangent) / weight -
                           overlap(inside, within) / kept_weight);
    within.scale(scale);
    factors.rest.tangent = within;
    add_product(beyond, turn, inside, Dagger::kNone, -1);
    note_tangent(beyond, turn, weight, dropped, losses);
  }
  if (!matrix.node) return factors;
  record(factors, matrix.node, [=](Matrix of_isometry, Matrix within) {
    const double along = scale * overlap(within, inside);
    within.scale(scale);
    within.add(inside, -along / kept_weight);
    Matrix turn = product(others, of_isometry, Dagger::kFirst);
    add_product(turn, outside, within, Dagger::kSecond);
    divide_by_gaps(turn, weights);
    within.add(inside, along / weight);
    add_product(within, turn, outside, Dagger::kFirst);
    const Matrix beyond = product(turn, inside);
    beyond.add(outside, along / weight);
    Matrix cotangent = product(kept, within);
    add_product(cotangent, others, beyond);
    return cotangent;
  });
  return factors;
}

int64_t rank_within(const std::vector<double>& weights, const BondLimits& limits, double weight) {
  int64_t rank = std::ssize(weights);
  for (double dropped = 0; rank > 1; --rank) {
    dropped += weights[rank - 1];
    const bool is_noise = weights[rank - 1] <= kNegligibleValue * kNegligibleValue * weight;
    if (!is_noise && dropped > limits.cutoff * weight) break;
  }
  return std::min(rank, limits.most_rank);
}

}  // namespace

Factors cut(const Tensor& matrix, const BondLimits& limits, bool may_be_full, Losses& losses) {
  const Matrix& value = matrix.value;
  const double weight = value.weight();
  if (!std::isnormal(weight)) {
    Factors factors{{Matrix::zeros(value.rows, 1)}, {Matrix::zeros(1, value.columns)}};
    factors.isometry.value(0) = 1;
    factors.rest.value(0) = std::isfinite(weight) ? 0 : NAN;
    losses.misses_a_direction |= bool(matrix.tangent);
    return factors;
  }
  const int64_t most = std::min(value.rows, value.columns);
  const bool tries_qr = limits.cutoff <= kSlight, tries_gram = most > limits.most_rank || !tries_qr;
  // The rank of a cut that these weights can decide, or else 0.
  const auto resolved_rank = [&](const std::vector<double>& weights) {
    const int64_t rank = rank_within(weights, limits, weight);
    return rank < most && weights[rank] > kResolved * weight ? rank : 0;
  };
  const auto needed_vectors = [&](const std::vector<double>& weights) {
    const int64_t rank = resolved_rank(weights);
    return rank > 0 && (matrix.node || matrix.tangent) ? value.rows : rank;
  };
  // From the quickest way to the surest.
  for (const bool by_gram : {may_be_full, !may_be_full}) {
    if (by_gram && tries_gram) {
      const Spectrum spectrum = leading_spectrum(value, weight, needed_vectors);
      if (const int64_t rank = resolved_rank(spectrum.weights)) {
        return projected(matrix, spectrum, rank, weight, losses);
      }
    } else if (!by_gram && tries_qr) {
      const double share = std::sqrt(limits.cutoff / static_cast<double>(value.columns));
      const double floor = std::max(kNegligibleValue, share) * std::sqrt(weight);
      const PivotedQr qr = pivoted_qr(value, weight, floor, limits.most_rank);
      if (qr.dropped_weight <= kSlight * weight) return by_qr(matrix, qr, weight, losses);
    }
  }
  const Spectrum spectrum = spectrum_by_svd(value);
  const int64_t rank = rank_within(spectrum.weights, limits, weight);
  if (rank < value.rows) return projected(matrix, spectrum, rank, weight, losses);
  return by_qr(matrix, pivoted_qr(value, weight, 0, rank), weight, losses);
}

}  // namespace ketjit::runtime::mps
