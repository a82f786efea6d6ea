#include "simulators/mps/observables.hpp"

#include <cmath>

#include "support/interrupt.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime::mps {
namespace {

using Kind = Readout::Kind;

constexpr int kMostDenseSites = 28;

// A word on a vector of amplitudes. It takes those whose index has `bits` where `fixed` says.
struct DenseWord {
  explicit DenseWord(std::span<const Words::Place> places) {
    for (const Words::Place place : places) {
      const int64_t bit = int64_t{1} << place.site;
      const int in = place.letter >= 4 ? place.letter & 1 : 0;
      const Image image = image_of(place.letter, in);
      if (place.letter >= 4) fixed |= bit, bits |= in * bit;
      if (place.letter == 2 || place.letter == 3) signs |= bit;
      if (image.bit != in) flips |= bit;
      factor = times(factor, image.factor);
    }
  }

  // Calls `visit(row, column, entry)` for each entry of its matrix.
  void for_each(int64_t size, auto visit) const {
    check_interrupt();
    for (int64_t rest = 0; rest < size; rest = ((rest | fixed) + 1) & ~fixed) {
      const int64_t column = rest | bits;
      visit(column ^ flips, column, __builtin_parityll(column & signs) ? -factor : factor);
    }
  }

  int64_t fixed = 0, bits = 0, flips = 0, signs = 0;
  Complex factor = 1;
};

// In a result, the first wire has the highest bit.
int64_t mirrored(int64_t index, int sites) {
  int64_t result = 0;
  for (int site = 0; site < sites; ++site) result = 2 * result + (index >> site & 1);
  return result;
}

Complex entry_of(const double* pairs, int64_t index) {
  return {pairs[2 * index], pairs[2 * index + 1]};
}

}  // namespace

Observables::Observables(std::span<const Readout> readouts, int sites)
    : sites_(sites), readouts_(readouts.begin(), readouts.end()) {
  for (const Readout& readout : readouts) {
    first_words_.push_back(words_.size());
    const auto add = [&](int64_t row, int64_t column) {
      words_.add_outer_product(readout.wires, row, column);
      words_.close();
    };
    const auto count = static_cast<int>(readout.wires.size());
    if (readout.kind == Kind::kProbabilities || readout.kind == Kind::kDensity) {
      const bool is_matrix = readout.kind == Kind::kDensity;
      require_memory(std::ldexp(120 + 8 * count, count << is_matrix),
                     "Reading so many wires of a matrix product state");
      for (int64_t row = 0; row < int64_t{1} << count; ++row) {
        if (!is_matrix) add(row, row);
        for (int64_t column = 0; is_matrix && column < int64_t{1} << count; ++column)
          add(column, row);
      }
    }
    for (size_t i = 0; i < readout.rows.size(); ++i) add(readout.rows[i], readout.columns[i]);
    for (const PauliTerm& term : readout.terms) {
      for (size_t i = 0; i < term.wires.size(); ++i) words_.add(term.wires[i], term.letters[i]);
      words_.close();
    }
    if (readout.kind == Kind::kMean) words_.close();
  }
  if (words_.size() == 0) words_.close();
  if (!readouts.empty()) mpo_ = Mpo(words_, 0, sites - 1);
}

void Observables::for_each(
    const std::function<void(const Readout&, size_t, int64_t)>& visit) const {
  for (size_t i = 0; i < readouts_.size(); ++i) visit(readouts_[i], i, first_words_[i]);
}

bool Observables::suit_amplitudes(const Chain& chain) const {
  if (std::ranges::count(readouts_, Kind::kState, &Readout::kind)) return true;
  if (sites_ > kMostDenseSites) return false;
  // In multiplications outside BLAS, which is about eight times as quick.
  double by_tensors = 0, by_amplitudes = 0;
  for (int site = 0; site < sites_; ++site) {
    const auto size = static_cast<double>(chain[site].value.size());
    const Mixer& mixer = mpo_.sites[site];
    by_tensors += size * double(std::ssize(mixer.entries) + mixer.ins * chain[site].value.rows / 4);
    by_amplitudes += std::ldexp(size / 8 + 1, site);
  }
  for (int64_t word = 0; word < words_.size(); ++word) {
    by_amplitudes += std::ldexp(2, sites_ - __builtin_popcountll(DenseWord(words_[word]).fixed));
  }
  return by_amplitudes < by_tensors;
}

// The sandwich is linear in the weights, so its gradient has the expectation of each word.
Matrix Observables::expectations(const Chain& chain, const Matrix& weights, Tape& tape) const {
  const Node node = tape.add_node(weights);
  const Tensor coefficients{weights, {}, node};
  sandwich({Matrix::identity(1)}, chain, mpo_, coefficients, chain).node.add(Matrix::identity(1));
  tape.pull();
  return coefficients.node.take(weights.rows).conjugated();
}

Matrix Observables::expectations(const Matrix& amplitudes) const {
  const Matrix found = Matrix::zeros(words_.size(), 1);
  for (int64_t word = 0; word < found.rows; ++word) {
    Complex sum;
    DenseWord(words_[word]).for_each(amplitudes.rows, [&](auto row, auto column, Complex entry) {
      sum += times(std::conj(amplitudes(row)), times(entry, amplitudes(column)));
    });
    found(word) = sum;
  }
  return found;
}

double Observables::sum_of(size_t readout, const Chain& chain, const double* values) const {
  const double one = 1;
  std::vector<const double*> cotangents(readouts_.size());
  cotangents[readout] = &one;
  const Tensor coefficients{weights(values, cotangents)};
  return sandwich({Matrix::identity(1)}, chain, mpo_, coefficients, chain).value(0).real();
}

void Observables::read(const Chain& chain, const double* values,
                       std::span<double* const> results) const {
  if (std::ranges::all_of(results, std::logical_not{})) return;
  std::vector<size_t> wanted;  // Those that need more than the norm.
  const double norm = chain.is_finite() ? chain.weight() : NAN;
  for_each([&](const Readout& readout, size_t number, int64_t) {
    double* const result = results[number];
    if (!result) return;
    if (readout.kind != Kind::kMean) return wanted.push_back(number);
    if (readout.is_discarded_weight) *result += chain.losses().weight * norm;
    for (int64_t i = 0; i < readout.size; ++i) result[i] += values[readout.slot + i] * norm;
  });
  if (wanted.empty()) return;
  const Matrix amplitudes = suit_amplitudes(chain) ? chain.amplitudes().value : Matrix();
  if (!amplitudes && wanted.size() == 1 && readouts_[wanted[0]].kind == Kind::kExpectation) {
    *results[wanted[0]] += sum_of(wanted[0], chain, values);
    return;
  }
  Tape tape;
  const Matrix all = amplitudes ? expectations(amplitudes)
                                : expectations(chain, Matrix::zeros(words_.size(), 1), tape);
  for_each([&](const Readout& readout, size_t number, int64_t first) {
    double* const result = results[number];
    if (!result) return;
    const Complex* const own = all.data.get() + first;
    for (size_t i = 0; i < readout.terms.size(); ++i) {
      *result += values[readout.terms[i].slot] * own[i].real();
    }
    for (size_t i = 0; i < readout.rows.size(); ++i) {
      *result += times(entry_of(values + readout.slot, i), own[i]).real();
    }
    for (int64_t i = 0, width = width_of(readout, sites_); i < width; ++i) {
      const auto part = [&](Complex entry) { return i % 2 ? entry.imag() : entry.real(); };
      if (readout.kind == Kind::kProbabilities) result[i] += std::max(own[i].real(), 0.0);
      if (readout.kind == Kind::kDensity) result[i] += part(own[i / 2]);
      if (readout.kind == Kind::kState) result[i] += part(amplitudes(mirrored(i / 2, sites_)));
    }
  });
}

Matrix Observables::weights(const double* values, Cotangents cotangents) const {
  const Matrix all = Matrix::zeros(words_.size(), 1);
  for_each([&](const Readout& readout, size_t number, int64_t first) {
    const double* const cotangent = cotangents[number];
    if (!cotangent) return;
    Complex* const own = all.data.get() + first;
    for (size_t i = 0; i < readout.terms.size(); ++i) {
      own[i] = *cotangent * values[readout.terms[i].slot];
    }
    for (size_t i = 0; i < readout.rows.size(); ++i) {
      own[i] = *cotangent * entry_of(values + readout.slot, i);
    }
    for (int64_t i = 0, width = width_of(readout, sites_); i < width; ++i) {
      if (readout.kind == Kind::kProbabilities) own[i] = cotangent[i];
      if (readout.kind == Kind::kMean) *own += cotangent[i] * values[readout.slot + i];
      if (readout.kind != Kind::kDensity || i % 2) continue;
      // Only the Hermitian part counts.
      const int64_t size = int64_t{1} << readout.wires.size(), row = i / 2 / size;
      const Complex opposite = entry_of(cotangent, i / 2 % size * size + row);
      own[i / 2] = (std::conj(entry_of(cotangent, i / 2)) + opposite) / 2.0;
    }
  });
  return all;
}

Matrix Observables::costate(const Matrix& amplitudes, const Matrix& weights,
                            Cotangents cotangents) const {
  const Matrix result = Matrix::zeros(amplitudes.rows, 1);
  for (int64_t word = 0; word < weights.rows; ++word) {
    const Complex weight = 2.0 * weights(word);
    DenseWord(words_[word]).for_each(result.rows, [&](auto row, auto column, Complex entry) {
      result(row) += times(times(weight, entry), amplitudes(column));
    });
  }
  for_each([&](const Readout& readout, size_t number, int64_t) {
    if (readout.kind != Kind::kState || !cotangents[number]) return;
    for (int64_t i = 0; i < result.rows; ++i) {
      result(mirrored(i, sites_)) += entry_of(cotangents[number], i);
    }
  });
  return result;
}

Chain Observables::costate(Chain chain, const double* values, Cotangents cotangents,
                           BondLimits limits) const {
  const Matrix own = weights(values, cotangents);
  if (suit_amplitudes(chain)) {
    return Chain::of_amplitudes(costate(chain.amplitudes().value, own, cotangents), sites_, limits);
  }
  own.scale(2);
  chain.start_again_with(limits);
  chain.apply(mpo_, {own});
  return chain;
}

void Observables::pull(const Chain& chain, const Numbers& numbers, Cotangents cotangents) const {
  Tape own_tape;
  Tape& tape = numbers.tape ? *numbers.tape : own_tape;
  const Matrix own_weights = weights(numbers.values, cotangents);
  Matrix all;
  if (suit_amplitudes(chain)) {
    const Tensor amplitudes = chain.amplitudes();
    all = expectations(amplitudes.value);
    if (amplitudes.node) amplitudes.node.add(costate(amplitudes.value, own_weights, cotangents));
    tape.pull();
  } else {
    all = expectations(chain, own_weights, tape);
  }
  for_each([&](const Readout& readout, size_t number, int64_t first) {
    const double* const cotangent = cotangents[number];
    for (size_t i = 0; cotangent && i < readout.terms.size(); ++i) {
      numbers.gradient[readout.terms[i].slot] += *cotangent * all(first + i).real();
    }
    for (int64_t i = 0; cotangent && readout.kind == Kind::kMean && i < readout.size; ++i) {
      numbers.gradient[readout.slot + i] += cotangent[i] * all(first).real();
    }
  });
}

}  // namespace ketjit::runtime::mps
