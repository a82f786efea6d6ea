// The bits and integers of many shots, which stand side by side in lanes.
#pragma once

#include <vector>

#include "simulators/bit_rows.hpp"
#include "simulators/sampling/script.hpp"

namespace ketjit::runtime::sampling {

// A plane is one bit of every lane, 64 to a word.
using Plane = const uint64_t*;

inline bool bit_at(Plane plane, size_t lane) { return plane[lane / 64] >> lane % 64 & 1; }
inline void set_bit(uint64_t* plane, size_t lane, bool bit) {
  plane[lane / 64] = (plane[lane / 64] & ~(uint64_t{1} << lane % 64)) | uint64_t{bit} << lane % 64;
}

// A row for each lane, with a bit from each plane. It has no wires.
std::vector<uint64_t> transpose(std::span<const Plane> planes, size_t words);

class Ledger {
 public:
  Ledger(const Script& script, size_t lanes);

  size_t words() const { return words_; }
  // Of a bit, or of a constant.
  Plane plane(Operand operand) const {
    return &bits_[(operand.varies() ? 2 + operand.number : operand.number != 0) * words_];
  }
  uint64_t* target(Operand bit) { return &bits_[(2 + bit.number) * words_]; }
  int64_t get(Operand operand, size_t lane) const {
    if (operand.kind == Operand::Kind::kBit) return bit_at(plane(operand), lane);
    return operand.varies() ? integers_[operand.number * 64 * words_ + lane] : operand.number;
  }

  // Takes a step of arithmetic in at least so many lanes.
  void compute(const Step& step, size_t lanes);
  // It grows if it lacks the lane `to`.
  void copy_lane(const Ledger& source, size_t from, size_t to);

 private:
  void compute_integers(const Step& step, size_t word);

  const Script* script_;
  size_t words_;
  std::vector<uint64_t> bits_;  // The planes of 0 and 1 come first.
  std::vector<int64_t> integers_;
};

}  // namespace ketjit::runtime::sampling
