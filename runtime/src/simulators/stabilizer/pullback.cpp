#include "simulators/stabilizer/pullback.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "support/interrupt.hpp"

namespace ketjit::runtime::stabilizer {
namespace {

using sampling::Operand;
using sampling::Step;

constexpr size_t kMostBytes = 128 << 20;

bool anticommute(int a, int b) { return a != 0 && b != 0 && a != b; }

// Turns the word P into G^H P G, or what noise leaves of it, and returns its factor.
double conjugate(uint8_t* letters, const Move& move, const CliffordCircuit& circuit) {
  if (move.kind == Move::Kind::kNoise) {
    const sampling::PauliMixture& mixture = circuit.channel_of(move).mixture;
    double sum = mixture.identity;
    for (size_t k = 0; k < mixture.words.size(); ++k) {
      bool is_odd = false;
      for (uint32_t word = mixture.words[k], i = 0; word != 0; word >>= 2, ++i) {
        is_odd ^= anticommute(word & 3, letters[circuit.wire_of(move, i)]);
      }
      sum += is_odd ? -mixture.weights[k] : mixture.weights[k];
    }
    return sum;
  }
  uint8_t& letter = letters[move.wire];
  const int old = letter;
  if (move.kind == Move::Kind::kPauli) return anticommute(old, move.other) ? -1 : 1;
  if (move.kind == Move::Kind::kHadamard) {
    letter = (old & 1) << 1 | old >> 1;
    return old == 3 ? -1 : 1;
  }
  if (move.kind == Move::Kind::kPhase) {
    letter ^= (old & 1) << 1;
    return old == 1 ? -1 : 1;
  }
  const int target = letters[move.other];
  letters[move.other] ^= old & 1;
  letter ^= target & 2;
  return (old & 1) && (target & 2) && (target & 1) == old >> 1 ? -1 : 1;
}

}  // namespace

Pullback::Pullback(int wires, int64_t bits, const Word& word, Operand bit)
    : wires_(wires), terms_{{std::vector<uint8_t>(wires + bits), 1}} {
  for (const auto& [wire, letter] : word) terms_[0].letters[wire] = letter;
  if (bit.varies()) factor(terms_[0], bit) = 1;
}

void Pullback::pass(const sampling::Script& script, const CliffordCircuit& circuit,
                    size_t most_terms) {
  for (auto step = script.steps.rbegin(); step != script.steps.rend() && !terms_.empty(); ++step) {
    if (step->kind == Step::Kind::kOperation) {
      const std::span<const Move> moves = circuit.moves_of(step->index);
      for (auto move = moves.rbegin(); move != moves.rend(); ++move) {
        pass(*move, circuit, step->guard);
        tidy(most_terms);
      }
    } else if (step->kind == Step::Kind::kMeasure) {
      if (step->guard.varies()) throw GivesUp{};
      pass_measurement(int(step->index), step->reset, step->postselect, step->target);
    } else if (step->target.kind == Operand::Kind::kBit) {
      pass_logic(*step);
    }
    tidy(most_terms);
  }
}

void Pullback::pass(std::span<const Move> moves, const CliffordCircuit& circuit,
                    size_t most_terms) {
  for (auto move = moves.rbegin(); move != moves.rend(); ++move) {
    pass(*move, circuit, {});
    tidy(most_terms);
  }
}

// Under a guard g, P becomes (P + P') / 2 + (-1)^g (P - P') / 2.
void Pullback::pass(const Move& move, const CliffordCircuit& circuit, Operand guard) {
  if (move.kind == Move::Kind::kProject) return pass_measurement(move.wire, false, move.other, {});
  for (size_t i = 0, count = terms_.size(); i < count; ++i) {
    if (!guard.varies()) {
      terms_[i].weight *= conjugate(terms_[i].letters.data(), move, circuit);
      continue;
    }
    Term image = terms_[i];
    const double scale = conjugate(image.letters.data(), move, circuit);
    const bool is_same_word = image.letters == terms_[i].letters;
    if (is_same_word && scale == 1) continue;
    is_tidy_ = false;
    if (is_same_word && scale == -1) {
      factor(terms_[i], guard) ^= 1;
      continue;
    }
    image.weight *= scale / 2;
    terms_[i].weight /= 2;
    terms_.push_back(terms_[i]);
    factor(terms_.back(), guard) ^= 1;
    terms_.push_back(image);
    factor(image, guard) ^= 1;
    image.weight = -image.weight;
    terms_.push_back(std::move(image));
  }
}

void Pullback::pass_measurement(int wire, bool reset, int postselect, Operand target) {
  for (size_t i = 0, count = terms_.size(); i < count; ++i) {
    Term& term = terms_[i];
    uint8_t& letter = term.letters[wire];
    const bool is_read = target.varies() && std::exchange(factor(term, target), 0);
    is_tidy_ &= !(letter & 1) && !(reset && letter) && !is_read && postselect < 0;
    if (letter & 1) term.weight = 0;
    letter = (reset ? 0 : letter & 2) ^ (is_read ? 2 : 0);
    if (postselect < 0) continue;
    term.weight /= 2;
    Term other{term.letters, postselect ? -term.weight : term.weight};
    other.letters[wire] ^= 2;
    terms_.push_back(std::move(other));
  }
}

// (-1)^f is a sum over the parities of f's inputs.
void Pullback::pass_logic(const Step& step) {
  for (size_t i = 0, count = terms_.size(); i < count; ++i) {
    if (!std::exchange(factor(terms_[i], step.target), 0)) continue;
    if (step.kind != Step::Kind::kTruth) throw GivesUp{};
    is_tidy_ = false;
    for (unsigned subset = 0; subset < 8; ++subset) {
      int sum = 0;
      for (unsigned row = 0; row < 8; ++row) {
        sum += (std::popcount(row & subset) + (step.index >> row)) % 2 ? -1 : 1;
      }
      if (sum == 0) continue;
      Term term{terms_[i].letters, terms_[i].weight * sum / 8};
      for (int k = 0; k < 3; ++k) {
        if (subset >> k & 1) factor(term, step.inputs[k]) ^= 1;
      }
      terms_.push_back(std::move(term));
    }
    terms_[i].weight = 0;
  }
}

void Pullback::tidy(size_t most_terms) {
  if ((passed_ += terms_.size()) > 1 << 16) {
    passed_ = 0;
    check_interrupt();
  }
  if (std::exchange(is_tidy_, true)) return;
  std::ranges::sort(terms_, {}, &Term::letters);
  for (size_t i = 1; i < terms_.size(); ++i) {
    if (terms_[i].letters != terms_[i - 1].letters) continue;
    terms_[i].weight += std::exchange(terms_[i - 1].weight, 0);
  }
  std::erase_if(terms_, [](const Term& term) { return term.weight == 0; });
  if (terms_.empty()) return;
  if (terms_.size() > std::min(most_terms, kMostBytes / (terms_[0].letters.size() + 64))) {
    throw GivesUp{};
  }
}

double Pullback::value() const {
  double sum = 0;
  for (const Term& term : terms_) {
    const auto has_x = [](uint8_t letter) { return letter & 1; };
    if (std::ranges::none_of(term.letters, has_x)) sum += term.weight;
  }
  return sum;
}

double Pullback::value_in(const Tableau& state) const {
  double sum = 0;
  Word word;
  for (const Term& term : terms_) {
    word.clear();
    for (size_t wire = 0; wire < wires_; ++wire) {
      if (term.letters[wire] != 0) word.emplace_back(wire, term.letters[wire]);
    }
    sum += term.weight * state.expectation(word);
  }
  return sum;
}

}  // namespace ketjit::runtime::stabilizer
