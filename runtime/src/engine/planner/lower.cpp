// From gates on wires to linear maps on index bits.
#include <algorithm>
#include <stdexcept>

#include "engine/gates.hpp"
#include "engine/planner/planner.hpp"

namespace ketjit {
namespace {

// One side of one operation, with the operations that are merged into it.
class Lowering {
 public:
  Lowering(const Register& reg, std::span<const Operation> merged, Side side,
           std::vector<Action>& actions, std::vector<Summand>& summands)
      : reg_(reg),
        merged_(merged),
        op_(merged.front()),
        side_(side),
        bits_(wire_bits(reg, op_.wires, side)),
        actions_(actions),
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
      case GateKind::kBasis:
        throw std::invalid_argument("A basis state must reach the simulator as PauliX gates.");
    }
  }

 private:
  Action& start(bool inverted) {
    Action& action = actions_.emplace_back();
    for (size_t i = 0; i < op_.controls.size(); ++i) {
      action.geometry.conditions.push_back(
          {wire_bit(reg_, op_.controls[i], side_), op_.control_values[i] != 0});
    }
    std::ranges::sort(action.geometry.conditions);
    action.transpose = inverted;
    action.conjugate = inverted != (side_ == Side::kColumn);
    return action;
  }

  Action& add(const Piece& piece, const std::vector<Mask>& bits, double sign = 1) {
    Action& action = start(op_.inverted && piece.frequency == 0);
    action.piece = &piece;
    if (piece.frequency != 0) {
      action.first_summand = summands_.size();
      action.summands = merged_.size();
      for (const Operation& op : merged_) {
        summands_.push_back({op.slot, (op.inverted ? -sign : sign) * piece.frequency});
      }
    }
    Geometry& geometry = action.geometry;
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
        place_pair(action, bits);
    }
    return action;
  }

  // The highest bit in which the two levels differ tells them apart.
  static void place_pair(Action& action, const std::vector<Mask>& bits) {
    const Mask low = combine(bits, action.piece->low);
    const Mask flip = low ^ combine(bits, action.piece->high), pivot = std::bit_floor(flip);
    action.geometry.rows = {pivot};
    action.geometry.flips = {flip};
    action.row_offset = (low & pivot) != 0;
    for (Mask other : bits) {
      const Mask mask = other | (other & flip ? pivot : 0);
      if (other != pivot) action.geometry.conditions.push_back({mask, parity(low & mask)});
    }
    std::ranges::sort(action.geometry.conditions);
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

  Action& add_entries(Wide::Kind kind) {
    Action& action = start(op_.inverted);
    action.slot = op_.slot;
    action.geometry.rows = bits_;
    if (kind != Wide::Kind::kDiagonal) action.geometry.flips = bits_;
    const size_t limit = kind == Wide::Kind::kMatrix ? kMaxMatrixBits : kMaxTableBits;
    if (kind == Wide::Kind::kColumn || bits_.size() > limit) {
      action.wide.reset(new Wide{kind, bits_, 0, 0, op_.slot, action.transpose, action.conjugate});
      for (const Condition& condition : action.geometry.conditions) {
        action.wide->controls |= condition.mask;
        action.wide->control_values |= condition.value ? condition.mask : 0;
      }
    }
    return action;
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
  Side side_;
  std::vector<Mask> bits_;
  std::vector<Action>& actions_;
  std::vector<Summand>& summands_;
};

bool same_permutation(const Action& a, const Action& b) {
  return a.affine() && a.geometry.flips == b.geometry.flips &&
         a.geometry.conditions == b.geometry.conditions;
}

// Reads a diagonal at the permuted index.
void conjugate(Action& diagonal, const Geometry& permutation) {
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

std::vector<Action> lower(const Register& reg, std::span<const Operation> operations,
                          std::vector<Summand>& summands) {
  std::vector<Action> actions;
  actions.reserve(operations.size() * (reg.mixed ? 2 : 1));
  for (size_t first = 0, end; first < operations.size(); first = end) {
    for (end = first + 1; end < operations.size() && operations[end].merged;) ++end;
    const auto merged = operations.subspan(first, end - first);
    Lowering(reg, merged, Side::kRow, actions, summands).run();
    if (reg.mixed) Lowering(reg, merged, Side::kColumn, actions, summands).run();
  }
  return actions;
}

void cancel_conjugations(std::vector<Action>& actions) {
  constexpr size_t kWindow = 128;
  std::vector<Mask> flipped, support;
  for (const Action& action : actions) {
    flipped.push_back(action.geometry.flipped());
    support.push_back(action.geometry.support());
  }
  std::vector<size_t> between;
  for (size_t last = 0; last < actions.size(); ++last) {
    if (!actions[last].affine()) continue;
    between.clear();
    for (size_t i = last; i-- > last - std::min(last, kWindow);) {
      if (!(flipped[i] & support[last]) && !(support[i] & flipped[last])) continue;
      Action& action = actions[i];
      if (same_permutation(action, actions[last])) {
        for (size_t j : between) {
          conjugate(actions[j], action.geometry);
          support[j] = actions[j].geometry.support();
        }
        action.cancelled = actions[last].cancelled = true;
        flipped[i] = support[i] = flipped[last] = support[last] = 0;
        break;
      }
      if (flipped[i] || action.wide || !action.geometry.conditions.empty()) break;
      between.push_back(i);
    }
  }
}

}  // namespace ketjit
