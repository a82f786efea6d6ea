// A stabilizer state U|0...0>, held as what U^H P U is for the X and the Z of each wire.
//
// In this form a gate changes only the rows of its wires, and one row tells whether a measurement
// is certain, and how it ends.
#pragma once

#include <vector>

#include "simulators/stabilizer/cliffords.hpp"
#include "support/random.hpp"

namespace ketjit::runtime::stabilizer {

// A wire, and a letter's two bits.
using Letter = std::pair<int, int>;
using Word = std::vector<Letter>;

class Tableau {
 public:
  explicit Tableau(int wires);
  static double bytes(int wires) { return 2.0 * wires * (16.0 * ((wires + 63) / 64) + 1); }

  // Anything but noise. An impossible projection does nothing.
  void apply(const Move& move);

  // 0, 1/2 or 1.
  double chance_of_one(int wire) const;
  // Gives the outcome 0 wherever that is possible.
  bool measure(int wire);
  // -1, 0 or 1.
  int expectation(const Word& word) const;

  // The words of a row of these wires for each stream.
  std::vector<uint64_t> sample(const std::vector<int>& wires, std::span<Random> streams) const;

 private:
  // A row is i^phase X^x Z^z, with the words of x before those of z.
  uint64_t* row(size_t number) { return &rows_[2 * words_ * number]; }
  const uint64_t* row(size_t number) const { return &rows_[2 * words_ * number]; }
  static size_t x_of(int wire) { return 2 * size_t(wire); }
  static size_t z_of(int wire) { return 2 * size_t(wire) + 1; }

  // Multiplies by a row from the right, and returns what that adds to the phase.
  int multiply(uint64_t* product, size_t factor) const;
  void project(int wire, int outcome);

  size_t words_;
  std::vector<uint64_t> rows_;
  std::vector<uint8_t> phases_;  // Only their lowest two bits count.
};

}  // namespace ketjit::runtime::stabilizer
