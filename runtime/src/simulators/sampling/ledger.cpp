#include "simulators/sampling/ledger.hpp"

#include <algorithm>
#include <utility>

#include "program/arithmetic.hpp"

namespace ketjit::runtime::sampling {
namespace {

using Word = std::array<int64_t, 64>;  // The integers of as many lanes as a word of bits has.

template <Arithmetic kFunction>
void calculate_all(const std::array<Word, 3>& inputs, Word& results) {
  for (size_t i = 0; i < 64; ++i) {
    results[i] = calculate(kFunction, inputs[0][i], inputs[1][i], inputs[2][i]);
  }
}

constexpr auto kLoops = []<size_t... kNumbers>(std::index_sequence<kNumbers...>) {
  return std::array{calculate_all<static_cast<Arithmetic>(kNumbers)>...};
}(std::make_index_sequence<kArities.size()>());

// Exchanges the off-diagonal halves of ever smaller squares.
template <int kSize = 32>
void transpose_square(std::array<uint64_t, 64>& square) {
  constexpr uint64_t kLow = ~uint64_t{0} / ((uint64_t{1} << kSize) + 1);
  for (int first = 0; first < 64; first += 2 * kSize) {
    for (int i = first; i < first + kSize; ++i) {
      const uint64_t difference = (square[i] >> kSize ^ square[i + kSize]) & kLow;
      square[i] ^= difference << kSize;
      square[i + kSize] ^= difference;
    }
  }
  if constexpr (kSize > 1) transpose_square<kSize / 2>(square);
}

}  // namespace

std::vector<uint64_t> transpose(std::span<const Plane> planes, size_t words) {
  const size_t width = std::max<size_t>((planes.size() + 63) / 64, 1);
  std::vector<uint64_t> rows(64 * words * width);
  for (size_t first = 0; first < planes.size(); first += 64) {
    const size_t count = std::min<size_t>(planes.size() - first, 64);
    for (size_t word = 0; word < words; ++word) {
      std::array<uint64_t, 64> square{};
      for (size_t i = 0; i < count; ++i) square[i] = planes[first + i][word];
      transpose_square(square);
      for (size_t i = 0; i < 64; ++i) rows[(64 * word + i) * width + first / 64] = square[i];
    }
  }
  return rows;
}

Ledger::Ledger(const Script& script, size_t lanes)
    : script_(&script),
      words_((lanes + 63) / 64),
      bits_((2 + script.bits) * words_),
      integers_(script.integers * 64 * words_) {
  std::fill_n(&bits_[words_], words_, ~uint64_t{0});
}

void Ledger::compute(const Step& step, size_t lanes) {
  const size_t words = (lanes + 63) / 64;
  if (step.kind != Step::Kind::kTruth) {
    for (size_t word = 0; word < words; ++word) compute_integers(step, word);
    return;
  }
  const Plane a = plane(step.inputs[0]), b = plane(step.inputs[1]), c = plane(step.inputs[2]);
  uint64_t* const result = target(step.target);
  const auto row = [&](int i) { return -uint64_t{step.index >> i & 1}; };
  const auto select = [](uint64_t bit, uint64_t no, uint64_t yes) {
    return no ^ (bit & (no ^ yes));
  };
  for (size_t i = 0; i < words; ++i) {
    const auto half = [&](int k) {
      return select(b[i], select(a[i], row(k), row(k + 1)), select(a[i], row(k + 2), row(k + 3)));
    };
    result[i] = select(c[i], half(0), half(4));
  }
}

void Ledger::compute_integers(const Step& step, size_t word) {
  const auto place = [&](Operand integer) {
    return &integers_[(integer.number * words_ + word) * 64];
  };
  std::array<Word, 3> inputs;
  for (size_t k = 0; k < 3; ++k) {
    const Operand input = step.inputs[k];
    if (input.kind == Operand::Kind::kInteger) {
      std::copy_n(place(input), 64, inputs[k].begin());
    } else if (input.varies()) {
      const uint64_t bits = plane(input)[word];
      for (size_t i = 0; i < 64; ++i) inputs[k][i] = bits >> i & 1;
    } else {
      inputs[k].fill(input.number);
    }
  }
  Word results;
  if (step.kind == Step::Kind::kLookup) {
    const std::vector<int64_t>& table = script_->tables[step.index];
    for (size_t i = 0; i < 64; ++i) {
      results[i] = table[std::clamp<int64_t>(inputs[0][i], 0, std::ssize(table) - 1)];
    }
  } else {
    kLoops[static_cast<size_t>(step.function)](inputs, results);
  }
  if (step.target.kind == Operand::Kind::kInteger) {
    std::ranges::copy(results, place(step.target));
    return;
  }
  uint64_t bits = 0;
  for (size_t i = 0; i < 64; ++i) bits |= uint64_t(results[i] & 1) << i;
  target(step.target)[word] = bits;
}

void Ledger::copy_lane(const Ledger& source, size_t from, size_t to) {
  if (to >= 64 * words_) {
    Ledger larger(*script_, 2 * to);
    for (size_t lane = 0; lane < 64 * words_; ++lane) larger.copy_lane(*this, lane, lane);
    *this = std::move(larger);
  }
  for (int64_t i = 0; i < script_->bits; ++i) {
    const Operand bit{Operand::Kind::kBit, i};
    set_bit(target(bit), to, bit_at(source.plane(bit), from));
  }
  for (int64_t i = 0; i < script_->integers; ++i) {
    integers_[i * 64 * words_ + to] = source.get({Operand::Kind::kInteger, i}, from);
  }
}

}  // namespace ketjit::runtime::sampling
