// Groups the Pauli words of an observable, so that each group takes one sweep of the state.
#include <algorithm>

#include "simulators/dense/engine/backend.hpp"
#include "simulators/dense/engine/planner/planner.hpp"

namespace ketjit {
namespace {

// (P psi)[x] = (-i)^ys (-1)^(sign . x) psi[x ^ flip]
struct Word {
  Mask flip = 0;
  bool imaginary = false;
  Mask sign = 0;
  int64_t slot = 0;
  auto operator<=>(const Word&) const = default;
};

struct Group {
  Span span;
  std::vector<const Word*> words;
};

void append(Observable& observable, const Layout& layout, const Group& group) {
  const Mask lanes = bit(layout.lane_bits) - 1;
  TermGroup out{};
  out.pack_flip = group.words[0]->flip >> layout.lane_bits;
  out.lane_flip = group.words[0]->flip & lanes;
  out.imaginary = group.words[0]->imaginary;
  out.bits = group.span.rank();
  std::ranges::copy(group.span.basis(), out.tags);
  for (int b = 0; b < kBlockBits; ++b) {
    out.deltas[b] = parities(group.span.basis(), bit(b + 1) - 1);
  }
  out.table = observable.vectors;
  out.first_term = observable.terms.size();
  out.terms = group.words.size();
  for (const Word* word : group.words) {
    const int ys = std::popcount(word->flip & word->sign) % 4;
    observable.terms.push_back({word->slot,
                                uint32_t(group.span.coordinates(word->sign >> layout.lane_bits)),
                                uint8_t(word->sign & lanes), ys == 1 || ys == 2});
  }
  observable.vectors += bit(out.bits);
  observable.groups.push_back(out);
}

}  // namespace

Observable group_terms(const Layout& layout, std::span<const PauliTerm> terms) {
  constexpr size_t kOpenGroups = 8;
  std::vector<Word> words;
  words.reserve(terms.size());
  for (const PauliTerm& term : terms) {
    Word& word = words.emplace_back();
    for (size_t i = 0; i < term.wires.size(); ++i) {
      const Mask mask = wire_bit(layout.reg, term.wires[i]);
      word.flip |= term.letters[i] <= 2 ? mask : 0;
      word.sign |= term.letters[i] >= 2 ? mask : 0;
    }
    word.imaginary = parity(word.flip & word.sign);
    word.slot = term.slot;
  }
  std::ranges::sort(words);

  // A table must cost less to fill than to apply.
  const int bits = std::clamp(layout.pack_bits - 3, 2, kMaxTableBits);
  Observable observable;
  std::vector<Group> groups;
  for (size_t i = 0; i < words.size(); ++i) {
    const Mask sign = words[i].sign >> layout.lane_bits;
    auto group = groups.end() - std::min(groups.size(), kOpenGroups);
    while (group != groups.end() && !group->span.extend(sign, bits)) ++group;
    if (group == groups.end()) {
      group = groups.emplace(groups.end());
      group->span.extend(sign, bits);
    }
    group->words.push_back(&words[i]);
    if (settings().fusion && i + 1 < words.size() && words[i + 1].flip == words[i].flip &&
        words[i + 1].imaginary == words[i].imaginary) {
      continue;
    }
    for (const Group& done : groups) append(observable, layout, done);
    groups.clear();
  }
  return observable;
}

}  // namespace ketjit
