#include "simulators/subspace/observable.hpp"

#include <algorithm>

#include "simulators/dense/engine/threads.hpp"

namespace ketjit::runtime::subspace {
namespace {

// On so many of the wires that a word flips, each choice of values is a transition of its own.
constexpr int kPinnedWires = 4;

struct Word {
  Wires sign;
  int ys;
  int64_t slot;
};

}  // namespace

// A word takes x to i^ys (-1)^(sign . x) (x ^ flip). Of each two transitions that are each other's
// adjoint, only one is kept.
Observable::Observable(const Sector& sector, std::span<const PauliTerm> terms,
                       const Transition& controls) {
  std::map<std::pair<Wires, bool>, std::vector<Word>> by_flip;
  for (const PauliTerm& term : terms) {
    Wires flip = 0, sign = 0;
    for (size_t i = 0; i < term.wires.size(); ++i) {
      flip |= term.letters[i] <= 2 ? only(term.wires[i]) : 0;
      sign |= term.letters[i] >= 2 ? only(term.wires[i]) : 0;
    }
    const int ys = count(flip & sign);
    by_flip[{flip, ys % 2}].push_back({sign, ys, term.slot});
  }
  for (const auto& [key, words] : by_flip) {
    const auto [flip, is_imaginary] = key;
    poll();
    // With a wire of the rows pinned, no row is both a source and a target.
    const Wires pivot = lowest(flip & sector.row_wires() ? flip & sector.row_wires() : flip);
    Wires open = 0;
    for (int k = 1; k < kPinnedWires; ++k) open |= lowest(flip ^ pivot ^ open);
    Wires value = 0;
    do {
      std::map<Wires, std::vector<Summand>> by_sign;
      for (const Word& word : words) {
        const bool is_negative = is_odd(word.sign & value) != bool(word.ys & 2);
        by_sign[word.sign & ~(pivot | open)].push_back({word.slot, is_negative ? -1.0 : 1.0});
      }
      add_bundles(sector, {pivot | open | controls.mask, value | controls.value, flip},
                  is_imaginary, by_sign);
    } while ((value = (value - open) & open));
  }
}

void Observable::add_bundles(const Sector& sector, Transition transition, bool is_imaginary,
                             const std::map<Wires, std::vector<Summand>>& by_sign) {
  if (sector.moves(transition).empty()) return;
  const Wires sides[2] = {sector.row_wires(), ~sector.row_wires()};
  std::map<Wires, int> uses[2];
  for (const auto& [sign, summands] : by_sign) {
    for (const int axis : {0, 1}) ++uses[axis][sign & sides[axis]];
  }
  std::map<Wires, size_t> places[2];
  for (const auto& [sign, summands] : by_sign) {
    const bool shared = uses[1][sign & sides[1]] > uses[0][sign & sides[0]];
    const auto [place, is_new] = places[shared].emplace(sign & sides[shared], bundles_.size());
    if (is_new) bundles_.push_back({is_imaginary, !transition.flip, shared, {}});
    transition.sign = sign;
    bundles_[place->second].pieces.push_back({sector.moves(transition), summands});
  }
}

// Calls visit(coupling, from plane, to plane). Between real states, an imaginary matrix gives
// nothing.
void Observable::for_each_coupling(const Bundle& bundle, int planes, auto visit) {
  const double share = bundle.is_diagonal ? 0.5 : 1;
  for (int plane = 0; !bundle.is_imaginary && plane < planes; ++plane) {
    visit(Coupling{share, share}, plane, plane);
  }
  if (!bundle.is_imaginary || planes < 2) return;
  visit(Coupling{1, 1}, 0, 1);
  visit(Coupling{-1, -1}, 1, 0);
}

// Calls visit(moves, coupling, from plane, to plane).
void Observable::for_each_sweep(const double* values, int planes, auto visit) const {
  std::vector<double> weights;
  std::vector<Weighted> moves;
  for (const Bundle& bundle : bundles_) {
    if ((&bundle - bundles_.data()) % 64 == 0) poll();
    const auto summed = bundle.sums_rows ? &Move::rows : &Move::columns;
    size_t size = 0;
    for (const Move& move : bundle.pieces[0].moves) size += (move.*summed).size();
    weights.assign(size, 0);
    bool is_zero = true;
    for (const Piece& piece : bundle.pieces) {
      double coefficient = 0;
      for (const auto& [slot, sign] : piece.summands) coefficient += sign * values[slot];
      if (coefficient == 0) continue;
      is_zero = false;
      double* next = weights.data();
      for (const Move& move : piece.moves) {
        for (const double sign : *(move.*summed).signs) *next++ += coefficient * sign;
      }
    }
    if (is_zero) continue;
    moves.clear();
    const double* next = weights.data();
    for (const Move& move : bundle.pieces[0].moves) {
      moves.push_back({&move, bundle.sums_rows ? next : move.rows.signs->data(),
                       bundle.sums_rows ? move.columns.signs->data() : next});
      next += (move.*summed).size();
    }
    for_each_coupling(bundle, planes, [&](Coupling coupling, int from, int to) {
      visit(moves, coupling, from, to);
    });
  }
}

void Observable::add(const double* values, const Amplitudes& state, int component, Amplitudes& out,
                     int target) const {
  for_each_sweep(values, state.planes(), [&](auto& moves, Coupling coupling, int from, int to) {
    subspace::add(moves, coupling, state.ends(component, from, to), out.ends(target, from, to));
  });
}

double Observable::between(const double* values, const Amplitudes& state, int bra, int ket) const {
  double sum = 0;
  for_each_sweep(values, state.planes(), [&](auto& moves, Coupling coupling, int from, int to) {
    sum += overlap(moves, coupling, state.ends(bra, from, to), state.ends(ket, from, to));
  });
  return sum;
}

void Observable::pull(const Amplitudes& bras, int bra, const Amplitudes& kets, int ket,
                      double factor, const uint8_t* wanted, double* gradient) const {
  for (const Bundle& bundle : bundles_) {
    for (const Piece& piece : bundle.pieces) {
      if (std::ranges::none_of(piece.summands, [&](auto& x) { return wanted[x.slot]; })) continue;
      double slope = 0;
      for_each_coupling(bundle, kets.planes(), [&](Coupling coupling, int from, int to) {
        slope += overlap(with_signs(piece.moves), coupling, bras.ends(bra, from, to),
                         kets.ends(ket, from, to));
      });
      for (const auto& [slot, sign] : piece.summands) gradient[slot] += factor * sign * slope;
    }
  }
}

}  // namespace ketjit::runtime::subspace
