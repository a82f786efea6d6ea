// Basis states as sets of wires, and what a circuit conserves.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace ketjit::runtime::subspace {

// Bit w is wire w.
using Wires = __uint128_t;

constexpr Wires only(int wire) { return Wires{1} << wire; }
constexpr Wires lowest(Wires wires) { return wires & -wires; }
constexpr int count(Wires wires) {
  return std::popcount(uint64_t(wires)) + std::popcount(uint64_t(wires >> 64));
}
constexpr bool is_odd(Wires wires) {
  return __builtin_parityll(uint64_t(wires) ^ uint64_t(wires >> 64));
}

// The wires whose bits are set in an index, of which the first wire is the highest bit.
inline Wires spread(uint64_t index, std::span<const int> wires) {
  Wires set = 0;
  for (size_t i = wires.size(); i-- > 0; index >>= 1) set |= Wires{index & 1} << wires[i];
  return set;
}

inline uint64_t gather(Wires set, std::span<const int> wires) {
  uint64_t index = 0;
  for (const int wire : wires) index = index << 1 | (uint64_t(set >> wire) & 1);
  return index;
}

inline Wires all_of(std::span<const int> wires) {
  Wires set = 0;
  for (const int wire : wires) set |= only(wire);
  return set;
}

// Takes each basis state x with (x & mask) == value to x ^ flip, negated if x & sign is odd.
struct Transition {
  Wires mask = 0, value = 0, flip = 0, sign = 0;

  Transition on(Wires wires) const {
    return {mask & wires, value & wires, flip & wires, sign & wires};
  }
  auto operator<=>(const Transition&) const = default;
};

// The basis states that have as many ones as `member` in each group, and its bits elsewhere.
struct Charges {
  std::vector<Wires> groups;  // Each of two wires or more, in ascending order.
  Wires member = 0;           // In each group, its lowest wires.

  Wires grouped() const;
  double size() const;

  // Joins groups until the transition stays among these states. It prefers to join those that
  // share one of the hints.
  void admit(const Transition& transition, std::span<const Wires> hints);
  // Makes these wires part of one group.
  void join(Wires wires);

  auto operator<=>(const Charges&) const = default;
};

double binomial(int total, int chosen);

}  // namespace ketjit::runtime::subspace
