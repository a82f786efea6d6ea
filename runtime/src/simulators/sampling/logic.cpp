#include "simulators/sampling/logic.hpp"

#include <algorithm>
#include <bit>

#include "program/arithmetic.hpp"

namespace ketjit::runtime::sampling {

using Kind = Operand::Kind;

Operand Logic::add(Step step, Range range) {
  const bool is_bit = range.low >= 0 && range.high <= 1;
  step.target = {is_bit ? Kind::kBit : Kind::kInteger, std::ssize(ranges_)};
  ranges_.push_back(range);
  return script_.steps.emplace_back(step).target;
}

Logic::Range Logic::range_of(Operand operand) const {
  return operand.varies() ? ranges_[operand.number] : Range{operand.number, operand.number};
}

Operand Logic::apply(Arithmetic function, Operand a, Operand b, Operand c) {
  if (function == Arithmetic::kCopy) return a;
  if (function == Arithmetic::kSelect && (!a.varies() || b == c)) return a.number ? b : c;
  if (!a.varies() && !b.varies() && !c.varies()) {
    return constant(calculate(function, a.number, b.number, c.number));
  }
  const std::array inputs{a, b, c};
  if (std::ranges::count(inputs, Kind::kInteger, &Operand::kind) == 0) {
    return of_bits(function, inputs);
  }
  return add({.kind = Step::Kind::kCompute, .inputs = inputs, .function = function},
             range_of(function, inputs));
}

// Tries every value of the bits.
Operand Logic::of_bits(Arithmetic function, const std::array<Operand, 3>& inputs) {
  Range range{INT64_MAX, INT64_MIN};
  uint32_t truth = 0;
  for (int row = 0; row < 8; ++row) {
    const auto input = [&](int i) { return inputs[i].varies() ? row >> i & 1 : inputs[i].number; };
    const int64_t result = calculate(function, input(0), input(1), input(2));
    range = {std::min(range.low, result), std::max(range.high, result)};
    truth |= (result & 1) << row;
  }
  if (range.low == range.high) return constant(range.low);
  if (range.low < 0 || range.high > 1) {
    return add({.kind = Step::Kind::kCompute, .inputs = inputs, .function = function}, range);
  }
  constexpr std::array<uint32_t, 3> kCopies{0xaa, 0xcc, 0xf0};
  for (int i = 0; i < 3; ++i) {
    if (truth == kCopies[i]) return inputs[i];
  }
  return add({.kind = Step::Kind::kTruth, .index = truth, .inputs = inputs}, range);
}

Logic::Range Logic::range_of(Arithmetic function, const std::array<Operand, 3>& inputs) const {
  const Range a = range_of(inputs[0]), b = range_of(inputs[1]), c = range_of(inputs[2]);
  const auto is_small = [](Range r) { return r.low >= INT32_MIN && r.high <= INT32_MAX; };
  const bool are_small = is_small(a) && is_small(b), are_natural = a.low >= 0 && b.low >= 0;
  switch (function) {
    case Arithmetic::kEqual:
    case Arithmetic::kUnequal:
    case Arithmetic::kLess:
    case Arithmetic::kAtMost:
      return {0, 1};
    case Arithmetic::kSelect:
      return {std::min(b.low, c.low), std::max(b.high, c.high)};
    case Arithmetic::kModulo:
      return b.low > 0 ? Range{0, b.high - 1} : Range{};
    case Arithmetic::kAnd:
      return b.low >= 0 ? Range{0, b.high} : a.low >= 0 ? Range{0, a.high} : Range{};
    case Arithmetic::kOr:
    case Arithmetic::kXor:
      if (!are_small || !are_natural) return {};
      return {0, int64_t(std::bit_ceil(uint64_t(a.high | b.high) + 1)) - 1};
    case Arithmetic::kShiftLeft:
      if (!are_small || !are_natural || b.high > 30) return {};
      break;
    case Arithmetic::kDivide:
    case Arithmetic::kShiftRight:
      return are_natural ? Range{0, a.high} : Range{};
    case Arithmetic::kMin:
    case Arithmetic::kMax:
      break;
    default:
      if (!are_small) return {};
  }
  // The others take their extremes at the corners.
  const auto at = [&](int64_t x, int64_t y) { return calculate(function, x, y, 0); };
  const auto [low, high] =
      std::minmax({at(a.low, b.low), at(a.low, b.high), at(a.high, b.low), at(a.high, b.high)});
  return {low, high};
}

Operand Logic::look_up(std::vector<int64_t> table, Operand index) {
  const auto [low, high] = std::ranges::minmax(table);
  if (script_.tables.empty() || script_.tables.back() != table) {
    script_.tables.push_back(std::move(table));
  }
  const auto number = static_cast<uint32_t>(script_.tables.size() - 1);
  return add({.kind = Step::Kind::kLookup, .index = number, .inputs = {index}}, {low, high});
}

void Logic::finish() {
  std::vector<int64_t> places(ranges_.size(), -1);
  std::array<std::vector<int64_t>, 2> unused;
  const auto use = [&](Operand& operand) {
    if (!operand.varies()) return;
    const bool is_bit = operand.kind == Kind::kBit;
    int64_t& place = places[operand.number];
    if (place < 0 && unused[is_bit].empty()) {
      place = (is_bit ? script_.bits : script_.integers)++;
    } else if (place < 0) {
      place = unused[is_bit].back();
      unused[is_bit].pop_back();
    }
    operand.number = place;
  };
  for (std::vector<Operand>& operands : script_.read) std::ranges::for_each(operands, use);
  std::vector<Step>& steps = script_.steps;
  auto kept = steps.rbegin();
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    Operand& target = step->target;
    if (target.varies() && places[target.number] < 0) target = {};
    if (!step->acts() && !target.varies()) continue;
    use(step->guard);
    std::ranges::for_each(step->inputs, use);
    use(target);
    if (target.varies()) unused[target.kind == Kind::kBit].push_back(target.number);
    *kept++ = *step;
  }
  steps.erase(steps.begin(), kept.base());
}

}  // namespace ketjit::runtime::sampling
