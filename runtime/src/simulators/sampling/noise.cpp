#include "simulators/sampling/noise.hpp"

#include <algorithm>
#include <cmath>

#include "program/channels.hpp"
#include "support/error.hpp"

namespace ketjit::runtime::sampling {
namespace {

constexpr double kRounding = 1e-15, kPauliTolerance = 1e-13;

// The sum of v v^H over the Kraus matrices, each read row by row as a vector v.
Matrix choi_matrix(const Operation& channel, const double* values) {
  const size_t d = size_t{1} << channel.wires.size();
  const double* reals = values + channel.slot;
  std::vector<double> own;
  if (!channel.strengths.empty()) {
    own.resize(2 * d * d * d * d);
    const std::vector<Form> forms = forms_of(channel);
    for (size_t k = 0; k < forms.size(); ++k) {
      add_form(forms[k], k == 0 ? 1 : values[channel.strengths[k - 1]], own.data());
    }
    reals = own.data();
  }
  Matrix choi(d * d);
  for (size_t to = 0; to < d * d; ++to) {
    for (size_t from = 0; from < d * d; ++from, reals += 2) {
      choi(to / d * d + from / d, to % d * d + from % d) = {reals[0], reals[1]};
    }
  }
  return choi;
}

std::vector<size_t> support_of(const Matrix& matrix) {
  std::vector<size_t> support;
  for (size_t i = 0; i < matrix.entries.size(); ++i) {
    if (matrix.entries[i] != 0.0) support.push_back(i);
  }
  return support;
}

// v^H choi v, for the matrix as a vector v.
double weight_along(const Matrix& choi, const Matrix& along) {
  const std::vector<size_t> support = support_of(along);
  Complex sum = 0;
  for (const size_t i : support) {
    for (const size_t j : support) {
      sum += std::conj(along.entries[i]) * choi(i, j) * along.entries[j];
    }
  }
  return sum.real();
}

void subtract(Matrix& choi, const Matrix& kraus, double weight) {
  const std::vector<size_t> support = support_of(kraus);
  for (const size_t i : support) {
    for (const size_t j : support) {
      choi(i, j) -= weight * kraus.entries[i] * std::conj(kraus.entries[j]);
    }
  }
}

// One step of Cholesky's factorisation: takes out the Kraus matrix that has all the weight there.
Matrix take_kraus(Matrix& choi, const Matrix& along) {
  Matrix kraus(along.size);
  const double weight = weight_along(choi, along);
  if (weight <= kRounding) return kraus;
  for (const size_t j : support_of(along)) {
    for (size_t i = 0; i < choi.size; ++i) {
      kraus.entries[i] += choi(i, j) * along.entries[j] / std::sqrt(weight);
    }
  }
  subtract(choi, kraus, 1);
  return kraus;
}

}  // namespace

std::optional<PauliMixture> pauli_mixture_of(const Operation& channel, const double* values) {
  Matrix rest = choi_matrix(channel, values);
  PauliMixture mixture;
  for (uint32_t word = 0; word < rest.size; ++word) {
    const Matrix pauli = pauli_matrix(word, channel.wires.size());
    const double weight = weight_along(rest, pauli) / double(rest.size);
    subtract(rest, pauli, weight);
    if (word == 0) {
      mixture.identity = weight;
    } else if (std::abs(weight) > kRounding) {
      mixture.words.push_back(word);
      mixture.weights.push_back(weight);
    }
  }
  if (!rest.is_near(Matrix(rest.size), kPauliTolerance)) return {};
  return mixture;
}

void fail_on_trace() {
  fail("A QubitChannel does not preserve the trace, so its outcomes have no probabilities. Its ",
       "Kraus matrices K need sum(K^H K) = 1.");
}

Unravelling unravel(const Operation& channel, const double* values) {
  const size_t wires = channel.wires.size(), d = size_t{1} << wires;
  Unravelling result;
  Matrix total(d);  // The sum of K^H K.
  const auto count = [&](const Matrix& kraus, double weight) {
    const Matrix square = kraus.adjoint() * kraus;
    for (size_t i = 0; i < d * d; ++i) total.entries[i] += weight * square.entries[i];
  };
  if (const std::optional<PauliMixture> mixture = pauli_mixture_of(channel, values)) {
    for (size_t k = 0; k < mixture->words.size(); ++k) {
      result.jumps.push_back(pauli_matrix(mixture->words[k], wires));
      result.bound += result.chances.emplace_back(std::max(mixture->weights[k], 0.0));
    }
    count(Matrix::identity(d), mixture->identity + result.bound);
  } else {
    // With the part along the identity taken first, the jumps are as rare as they can be.
    Matrix choi = choi_matrix(channel, values);
    result.quiet = take_kraus(choi, Matrix::identity(d));
    while (result.jumps.size() < choi.size) {
      size_t pivot = 0;
      for (size_t i = 0; i < choi.size; ++i) {
        if (choi(i, i).real() > choi(pivot, pivot).real()) pivot = i;
      }
      if (choi(pivot, pivot).real() <= 10 * kRounding) break;
      Matrix along(d);
      along.entries[pivot] = 1;
      count(result.jumps.emplace_back(take_kraus(choi, along)), 1);
    }
    // No eigenvalue exceeds the largest sum of a row.
    for (size_t i = 0; i < d; ++i) {
      double sum = 0;
      for (size_t j = 0; j < d; ++j) sum += std::abs(total(i, j));
      result.bound = std::max(result.bound, sum);
    }
    count(*result.quiet, 1);
  }
  if (!total.is_near(Matrix::identity(d), kTraceTolerance)) fail_on_trace();
  result.bound = std::min(result.bound, 1.0);
  return result;
}

double hazard_of(double chance) { return chance < 1 ? -std::log1p(-chance) : 64; }

size_t pick(std::span<const double> chances, double point) {
  size_t k = 0;
  while (k < chances.size() && (point -= chances[k]) >= 0) ++k;
  return k;
}

}  // namespace ketjit::runtime::sampling
