// From gates on wires to linear maps on index bits.
#include <algorithm>
#include <stdexcept>

#include "program/gates.hpp"
#include "simulators/dense/engine/evolution/generator.hpp"
#include "simulators/dense/engine/planner/planner.hpp"

namespace ketjit {
namespace {

// One side of one operation, with the operations that are merged into it.
class Lowering {
 public:
  Lowering(const Register& reg, std::span<const Operation> merged, const Operation* before,
           Side side, std::vector<Effect>& effects, std::vector<Summand>& summands)
      : reg_(reg),
        merged_(merged),
        op_(merged.front()),
        before_(before),
        side_(side),
        bits_(wire_bits(reg, op_.wires, side)),
        effects_(effects),
        summands_(summands) {}

  void run() {
    if (op_.gate == Operation::kProject) {
      add(projector_piece(op_.digits[0]), bits_).lossy = true;
      return;
    }
    switch (gate_table()[op_.gate].kind) {
      case GateKind::kFixed:
      case GateKind::kRotation:
        for (const Piece& piece : gate_pieces(op_.gate)) add(piece, bits_);
        return;
      case GateKind::kPauli:
        return add_pauli();
      case GateKind::kExcitation:
        return add_excitation(2);
      case GateKind::kHopping:
        return add_excitation(1);
      case GateKind::kMatrix:
        add_entries(Wide::Kind::kMatrix);
        return;
      case GateKind::kDiagonal:
        add_entries(Wide::Kind::kDiagonal);
        return;
      case GateKind::kPrepare:
        add_entries(Wide::Kind::kColumn).lossy = true;
        return;
      case GateKind::kChannel:
        return add_channel();
      case GateKind::kEvolution:
        return add_evolution();
      case GateKind::kBasis:
        throw std::invalid_argument("A basis state must reach the simulator as PauliX gates.");
    }
  }

 private:
  Effect& start(bool inverted) {
    Effect& effect = effects_.emplace_back();
    for (size_t i = 0; i < op_.controls.size(); ++i) {
      effect.geometry.conditions.push_back(
          {wire_bit(reg_, op_.controls[i], side_), op_.control_values[i] != 0});
    }
    std::ranges::sort(effect.geometry.conditions);
    effect.transpose = inverted;
    effect.conjugate = inverted != (side_ == Side::kColumn);
    return effect;
  }

  Effect& add(const Piece& piece, const std::vector<Mask>& bits, double sign = 1) {
    Effect& effect = start(op_.inverted && piece.frequency == 0);
    effect.piece = &piece;
    if (piece.frequency != 0) {
      effect.first_summand = summands_.size();
      effect.summands = merged_.size();
      for (const Operation& op : merged_) {
        summands_.push_back({op.slot, (op.inverted ? -sign : sign) * op.scale * piece.frequency});
      }
    }
    Geometry& geometry = effect.geometry;
    switch (piece.kind) {
      case Piece::Kind::kDense:
        geometry.flips = bits;
        [[fallthrough]];
      case Piece::Kind::kDiagonal:
        // A global phase may be given wires, which it ignores.
        if (piece.constant.size() > 1) geometry.rows = bits;
        break;
      case Piece::Kind::kParity:
        geometry.rows = {combine(bits, bit(bits.size()) - 1)};
        break;
      case Piece::Kind::kPair:
        place_pair(effect, bits);
    }
    return effect;
  }

  // The highest bit in which the two levels differ tells them apart.
  static void place_pair(Effect& effect, const std::vector<Mask>& bits) {
    const Mask low = combine(bits, effect.piece->low);
    const Mask flip = low ^ combine(bits, effect.piece->high), pivot = std::bit_floor(flip);
    effect.geometry.rows = {pivot};
    effect.geometry.flips = {flip};
    effect.row_offset = (low & pivot) != 0;
    for (Mask other : bits) {
      const Mask mask = other | (other & flip ? pivot : 0);
      if (other != pivot) effect.geometry.conditions.push_back({mask, parity(low & mask)});
    }
    std::ranges::sort(effect.geometry.conditions);
  }

  // On a pair of amplitudes a word is X, Y, -X or -Y, by its number of Ys, up to a further sign.
  void add_pauli() {
    Mask flip = 0, sign = 0;
    for (size_t i = 0; i < op_.wires.size(); ++i) {
      const int letter = op_.digits[i];
      const Mask mask = wire_bit(reg_, op_.wires[i], side_);
      flip |= letter == 1 || letter == 2 ? mask : 0;
      sign |= letter >= 2 ? mask : 0;
    }
    if (!flip) {
      add(pauli_piece(sign ? 3 : 0), {sign});
      return;
    }
    const int ys = std::popcount(flip & sign);
    const Mask pivot = std::bit_floor(flip);
    Geometry& geometry = add(pauli_piece(1 + ys % 2), {pivot}, ys & 2 ? -1 : 1).geometry;
    geometry.flips = {flip};
    geometry.sign = ys % 2 ? sign ^ pivot : sign;
  }

  // A rotation about the letter's axis, on the pairs of amplitudes that the ladders join.
  void add_excitation(int letter) {
    Mask masks[4] = {};
    for (size_t i = 0; i < op_.wires.size(); ++i) {
      masks[op_.digits[i]] |= wire_bit(reg_, op_.wires[i], side_);
    }
    const Mask source = masks[kLower], flip = masks[kRaise] | source, pivot = std::bit_floor(flip);
    if (!flip) return;
    const bool reversed = letter == 2 && (source & pivot);
    Geometry& geometry = add(pauli_piece(letter), {pivot}, reversed ? -1 : 1).geometry;
    geometry.flips = {flip};
    geometry.sign = masks[kSign];
    for (const Mask other : single_bits(flip ^ pivot)) {
      geometry.conditions.push_back({other | pivot, parity(source & (other | pivot))});
    }
    std::ranges::sort(geometry.conditions);
  }

  Effect& add_entries(Wide::Kind kind) {
    Effect& effect = start(op_.inverted);
    effect.slot = op_.slot;
    effect.geometry.rows = bits_;
    if (kind != Wide::Kind::kDiagonal) effect.geometry.flips = bits_;
    const size_t limit = kind == Wide::Kind::kMatrix ? kMaxMatrixBits : kMaxTableBits;
    if (kind == Wide::Kind::kColumn || kind == Wide::Kind::kEvolution || bits_.size() > limit) {
      effect.wide.reset(new Wide{kind, bits_, 0, 0, op_.slot, effect.transpose, effect.conjugate});
      for (const Condition& condition : effect.geometry.conditions) {
        effect.wide->controls |= condition.mask;
        effect.wide->control_values |= condition.value ? condition.mask : 0;
      }
    }
    return effect;
  }

  void add_evolution() {
    Wide& wide = *add_entries(Wide::Kind::kEvolution).wide;
    // The pieces of a pulse follow each other, and share their words.
    const size_t sides = 1 + reg_.mixed;
    const bool repeats = before_ && before_->gate == op_.gate && before_->wires == op_.wires &&
                         before_->digits == op_.digits;
    wide.generator = repeats ? effects_.end()[-1 - sides].wide->generator
                             : std::make_shared<Generator>(reg_, op_, side_);
    wide.coefficients = wide.generator->words * wide.generator->polynomials;
  }

  void add_channel() {
    if (!reg_.mixed) throw std::invalid_argument("A channel needs a density matrix.");
    if (!op_.controls.empty()) throw std::invalid_argument("A channel cannot be controlled.");
    if (side_ == Side::kColumn) return;
    const std::vector<Mask> columns = wire_bits(reg_, op_.wires, Side::kColumn);
    bits_.insert(bits_.begin(), columns.begin(), columns.end());
    add_entries(Wide::Kind::kMatrix).lossy = true;
  }

  const Register& reg_;
  std::span<const Operation> merged_;
  const Operation& op_;
  const Operation* before_;
  Side side_;
  std::vector<Mask> bits_;
  std::vector<Effect>& effects_;
  std::vector<Summand>& summands_;
};

bool same_permutation(const Effect& a, const Effect& b) {
  return a.affine() && a.geometry.flips == b.geometry.flips &&
         a.geometry.conditions == b.geometry.conditions;
}

// Reads a diagonal at the permuted index.
void conjugate(Effect& diagonal, const Geometry& permutation) {
  const Mask flip = permutation.flips[0];
  const Condition when =
      permutation.conditions.empty() ? Condition{0, false} : permutation.conditions[0];
  std::vector<Mask>& rows = diagonal.geometry.rows;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!parity(rows[i] & flip)) continue;
    rows[i] ^= when.mask;
    diagonal.row_offset ^= Mask{!when.value} << i;
  }
}

}  // namespace

std::vector<Effect> lower(const Register& reg, std::span<const Operation> operations,
                          std::vector<Summand>& summands) {
  std::vector<Effect> effects;
  effects.reserve(operations.size() * (reg.mixed ? 2 : 1));
  for (size_t first = 0, end; first < operations.size(); first = end) {
    for (end = first + 1; end < operations.size() && operations[end].merged;) ++end;
    const auto merged = operations.subspan(first, end - first);
    const Operation* const before = first ? &operations[first - 1] : nullptr;
    Lowering(reg, merged, before, Side::kRow, effects, summands).run();
    if (reg.mixed) Lowering(reg, merged, before, Side::kColumn, effects, summands).run();
  }
  return effects;
}

void cancel_conjugations(std::vector<Effect>& effects) {
  constexpr size_t kWindow = 128;
  std::vector<Mask> flipped, support;
  for (const Effect& effect : effects) {
    flipped.push_back(effect.geometry.flipped());
    support.push_back(effect.geometry.support());
  }
  std::vector<size_t> between;
  for (size_t last = 0; last < effects.size(); ++last) {
    if (!effects[last].affine()) continue;
    between.clear();
    for (size_t i = last; i-- > last - std::min(last, kWindow);) {
      if (!(flipped[i] & support[last]) && !(support[i] & flipped[last])) continue;
      Effect& effect = effects[i];
      if (same_permutation(effect, effects[last])) {
        for (size_t j : between) {
          conjugate(effects[j], effect.geometry);
          support[j] = effects[j].geometry.support();
        }
        effect.cancelled = effects[last].cancelled = true;
        flipped[i] = support[i] = flipped[last] = support[last] = 0;
        break;
      }
      if (flipped[i] || effect.wide || !effect.geometry.conditions.empty()) break;
      between.push_back(i);
    }
  }
}

}  // namespace ketjit
