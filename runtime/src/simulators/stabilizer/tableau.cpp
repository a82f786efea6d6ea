#include "simulators/stabilizer/tableau.hpp"

#include <algorithm>
#include <bit>

#include "simulators/dense/engine/threads.hpp"

namespace ketjit::runtime::stabilizer {
namespace {

int parity(uint64_t word) { return __builtin_parityll(word); }

bool is_zero(const uint64_t* words, size_t count) {
  return std::all_of(words, words + count, [](uint64_t word) { return word == 0; });
}

}  // namespace

Tableau::Tableau(int wires)
    : words_((wires + 63) / 64), rows_(4 * words_ * wires), phases_(2 * wires) {
  for (int wire = 0; wire < wires; ++wire) {
    row(x_of(wire))[wire / 64] = row(z_of(wire))[words_ + wire / 64] = uint64_t{1} << wire % 64;
  }
}

int Tableau::multiply(uint64_t* product, size_t factor) const {
  const uint64_t* const other = row(factor);
  uint64_t crossings = 0;
  for (size_t i = 0, words = words_; i < words; ++i) {
    crossings ^= product[words + i] & other[i];
    product[i] ^= other[i];
    product[words + i] ^= other[words + i];
  }
  return phases_[factor] + 2 * parity(crossings);
}

void Tableau::apply(const Move& move) {
  const size_t x = x_of(move.wire), z = z_of(move.wire);
  switch (move.kind) {
    case Move::Kind::kHadamard:
      std::swap_ranges(row(x), row(z), row(z));
      return std::swap(phases_[x], phases_[z]);
    case Move::Kind::kPhase:  // S^H X S = -i X Z
      phases_[x] += multiply(row(x), z) + 3;
      return;
    case Move::Kind::kCnot:
      phases_[x] += multiply(row(x), x_of(move.other));
      phases_[z_of(move.other)] += multiply(row(z_of(move.other)), z);
      return;
    case Move::Kind::kPauli:
      phases_[z] += 2 * (move.other & 1);
      phases_[x] += move.other & 2;
      return;
    case Move::Kind::kProject:
      return project(move.wire, move.other);
    case Move::Kind::kNoise:
      return;
  }
}

double Tableau::chance_of_one(int wire) const {
  return is_zero(row(z_of(wire)), words_) ? phases_[z_of(wire)] >> 1 & 1 : 0.5;
}

bool Tableau::measure(int wire) {
  project(wire, 0);
  return phases_[z_of(wire)] & 2;
}

// Gates at the very start, which leave |0...0> alone, bring the observable to an X on one wire, the
// pivot. The projection is then a Hadamard gate there, and a flip for the other outcome.
void Tableau::project(int wire, int outcome) {
  const uint64_t* const observed = row(z_of(wire));
  if (is_zero(observed, words_)) return;
  poll();
  std::vector<std::pair<size_t, uint64_t>> targets;
  uint64_t crossings = 0;
  for (size_t i = 0; i < words_; ++i) {
    if (observed[i] != 0) targets.emplace_back(i, observed[i]);
    crossings ^= observed[i] & observed[words_ + i];
  }
  const size_t at = targets[0].first;
  const uint64_t pivot = targets[0].second & -targets[0].second;
  targets[0].second ^= pivot;
  const bool is_y = parity(crossings);
  const bool flips = ((phases_[z_of(wire)] + 3 * is_y) >> 1 & 1) != outcome;
  for (size_t number = 0; number < phases_.size(); ++number) {
    uint64_t *const xs = row(number), *const zs = xs + words_;
    const bool x = xs[at] & pivot;
    uint64_t kicks = zs[at] & pivot;
    for (const auto& [i, mask] : targets) kicks ^= zs[i] & mask;
    if (!x && !kicks && !(zs[at] & pivot)) continue;
    for (size_t k = 0; x && k < targets.size(); ++k) xs[targets[k].first] ^= targets[k].second;
    const bool z = parity(kicks) ^ (is_y && x);
    phases_[number] += 3 * (is_y && x) + 2 * (x && z) + 2 * (x && flips);
    xs[at] = z ? xs[at] | pivot : xs[at] & ~pivot;
    zs[at] = x ? zs[at] | pivot : zs[at] & ~pivot;
  }
}

int Tableau::expectation(const Word& word) const {
  std::vector<uint64_t> product(2 * words_);
  int phase = 0;
  for (const auto& [wire, letter] : word) {
    if (letter & 1) phase += multiply(product.data(), x_of(wire));
    if (letter & 2) phase += multiply(product.data(), z_of(wire));
    phase += letter == 3;
  }
  return is_zero(product.data(), words_) ? 1 - (phase & 2) : 0;
}

// Random Z gates at the start change no state, and turn one possible row into any other.
std::vector<uint64_t> Tableau::sample(const std::vector<int>& wires,
                                      std::span<Random> streams) const {
  const size_t width = std::max<size_t>((wires.size() + 63) / 64, 1);
  std::vector<uint64_t> rows(width * streams.size()), kicks(words_), reference(width);
  Tableau collapsed = *this;
  for (size_t i = 0; i < wires.size(); ++i) {
    reference[i / 64] |= uint64_t{collapsed.measure(wires[i])} << i % 64;
  }
  for (size_t shot = 0; shot < streams.size(); ++shot) {
    if (shot % 256 == 255) poll();
    uint64_t* const bits = &rows[shot * width];
    std::ranges::copy(reference, bits);
    for (uint64_t& word : kicks) word = streams[shot].next();
    for (size_t i = 0; i < wires.size(); ++i) {
      const uint64_t* const observed = row(z_of(wires[i]));
      uint64_t sum = 0;
      for (size_t k = 0; k < words_; ++k) sum ^= observed[k] & kicks[k];
      bits[i / 64] ^= uint64_t(parity(sum)) << i % 64;
    }
  }
  return rows;
}

}  // namespace ketjit::runtime::stabilizer
