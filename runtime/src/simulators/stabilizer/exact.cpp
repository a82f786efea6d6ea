#include "simulators/stabilizer/exact.hpp"

#include <cmath>
#include <map>

#include "support/error.hpp"
#include "support/interrupt.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime::stabilizer {
namespace {

using sampling::Complex;

// The entries <i| rho |i ^ flips> of the reduced density matrix, which are the Walsh transform of
// the expectations of X^flips Z^signs.
std::vector<Complex> band(const std::vector<int>& wires, size_t flips, const Expect& expect) {
  require_memory(std::ldexp(sizeof(Complex), int(wires.size())), "This exact result");
  std::vector<Complex> entries(size_t{1} << wires.size());
  Word word;
  for (size_t signs = 0; signs < entries.size(); ++signs) {
    if (signs % 1024 == 0) check_interrupt();
    Complex factor = 1 / double(entries.size());
    word.clear();
    for (size_t i = 0, bit = entries.size() / 2; i < wires.size(); ++i, bit /= 2) {
      const int letter = (flips & bit ? 1 : 0) | (signs & bit ? 2 : 0);
      if (letter != 0) word.emplace_back(wires[i], letter);
      if (letter == 3) factor = {factor.imag(), -factor.real()};  // X Z = -i Y
    }
    entries[signs] = factor * expect(word);
  }
  for (size_t bit = 1; bit < entries.size(); bit *= 2) {
    for (size_t i = 0; i < entries.size(); ++i) {
      if (i & bit) continue;
      const Complex a = entries[i], b = entries[i | bit];
      entries[i] = a + b;
      entries[i | bit] = a - b;
    }
  }
  return entries;
}

double sparse_expectation(const Readout& readout, const double* values, const Expect& expect) {
  std::map<size_t, std::vector<size_t>> by_flips;
  for (size_t i = 0; i < readout.rows.size(); ++i) {
    by_flips[readout.rows[i] ^ readout.columns[i]].push_back(i);
  }
  const double* const reals = values + readout.slot;
  double sum = 0;
  for (const auto& [flips, positions] : by_flips) {
    const std::vector<Complex> entries = band(readout.wires, flips, expect);
    for (const size_t i : positions) {
      sum += (Complex(reals[2 * i], reals[2 * i + 1]) * entries[readout.columns[i]]).real();
    }
  }
  return sum;
}

}  // namespace

void read_exactly(const Readout& readout, const double* values, const Expect& expect,
                  double* result) {
  using Kind = Readout::Kind;
  if (readout.kind == Kind::kExpectation) {
    for (const PauliTerm& term : readout.terms) {
      Word word;
      for (size_t i = 0; i < term.wires.size(); ++i) {
        word.emplace_back(term.wires[i], sampling::bits_of_letter(term.letters[i]));
      }
      *result += values[term.slot] * expect(word);
    }
  } else if (readout.kind == Kind::kSparse) {
    *result += sparse_expectation(readout, values, expect);
  } else if (readout.kind == Kind::kProbabilities) {
    for (const Complex entry : band(readout.wires, 0, expect)) {
      *result++ += std::max(entry.real(), 0.0);
    }
  } else if (readout.kind == Kind::kDensity) {
    const size_t size = size_t{1} << readout.wires.size();
    for (size_t flips = 0; flips < size; ++flips) {
      const std::vector<Complex> entries = band(readout.wires, flips, expect);
      for (size_t i = 0; i < size; ++i) {
        result[2 * (i * size + (i ^ flips))] += entries[i].real();
        result[2 * (i * size + (i ^ flips)) + 1] += entries[i].imag();
      }
    }
  } else if (readout.kind == Kind::kMean) {
    const double weight = expect({});
    for (int64_t i = 0; i < readout.size; ++i) result[i] += weight * values[readout.slot + i];
  } else {
    malformed("a stabilizer tableau has no such readout");
  }
}

}  // namespace ketjit::runtime::stabilizer
