// Linear algebra over the bits of an amplitude's index.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace ketjit {

using Mask = uint64_t;

constexpr Mask bit(int position) { return Mask{1} << position; }
constexpr bool parity(Mask mask) { return __builtin_parityll(mask); }

// Holds for the indices x with parity(x & mask) == value.
struct Condition {
  Mask mask;
  bool value;
  bool holds(Mask index) const { return parity(index & mask) == value; }
  auto operator<=>(const Condition&) const = default;
};

// The xor of the vectors that the set bits of `choice` select.
inline Mask combine(std::span<const Mask> vectors, Mask choice) {
  Mask sum = 0;
  for (; choice; choice &= choice - 1) sum ^= vectors[std::countr_zero(choice)];
  return sum;
}

// Bit i is the parity of the index under masks[i].
inline Mask parities(std::span<const Mask> masks, Mask index) {
  Mask result = 0;
  for (size_t i = 0; i < masks.size(); ++i) result |= Mask{parity(index & masks[i])} << i;
  return result;
}

// A subspace of small rank. The highest bit of a basis vector, its pivot, is set in no other.
class Span {
 public:
  static constexpr int kMaxRank = 24;

  int rank() const { return rank_; }
  std::span<const Mask> basis() const { return {basis_, size_t(rank_)}; }
  Mask pivot(int i) const { return std::bit_floor(basis_[i]); }

  // Adds the vectors, unless that would raise the rank above the limit.
  bool extend(std::span<const Mask> vectors, int limit) {
    Span wider = *this;
    for (Mask vector : vectors) {
      vector ^= combine(wider.basis(), wider.coordinates(vector));
      if (!vector) continue;
      if (wider.rank_ >= limit) return false;
      for (int i = 0; i < wider.rank_; ++i) {
        if (wider.basis_[i] & std::bit_floor(vector)) wider.basis_[i] ^= vector;
      }
      wider.basis_[wider.rank_++] = vector;
    }
    *this = wider;
    return true;
  }
  bool extend(Mask vector, int limit) { return extend({&vector, 1}, limit); }

  // The basis vectors that sum to a member of the subspace.
  Mask coordinates(Mask vector) const {
    Mask result = 0;
    for (int i = 0; i < rank_; ++i) result |= Mask{(vector & pivot(i)) != 0} << i;
    return result;
  }

 private:
  Mask basis_[kMaxRank] = {};
  int rank_ = 0;
};

// A linear map from bits to masks, evaluated a byte at a time.
class BitMap {
 public:
  explicit BitMap(std::span<const Mask> images) {
    table_.reserve(images.size() < 8 ? bit(images.size()) : (images.size() + 7) / 8 * 256);
    for (size_t first = 0; first == 0 || first < images.size(); first += 8) {
      const size_t start = table_.size();
      table_.push_back(0);
      for (size_t i = first; i < images.size() && i < first + 8; ++i) {
        for (size_t j = 0; j < bit(i - first); ++j) table_.push_back(table_[start + j] ^ images[i]);
      }
    }
  }

  Mask operator()(Mask input) const {
    Mask result = table_[input & 255];
    for (size_t start = 256; input >>= 8; start += 256) result ^= table_[start + (input & 255)];
    return result;
  }

 private:
  std::vector<Mask> table_;
};

// The set bits of a mask, lowest first.
inline std::vector<Mask> single_bits(Mask mask) {
  std::vector<Mask> bits;
  for (; mask; mask &= mask - 1) bits.push_back(mask & -mask);
  return bits;
}

}  // namespace ketjit
