// Samples of any number of wires.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace ketjit::runtime {

// One row for each shot, in any order. Bit i of a row is that of wires[i]. A row takes a whole
// number of words, the lowest first.
struct BitRows {
  size_t words_per_row() const { return std::max<size_t>((wires.size() + 63) / 64, 1); }
  size_t size() const { return words.size() / words_per_row(); }

  std::span<const uint64_t> row(size_t index) const {
    return std::span(words).subspan(index * words_per_row(), words_per_row());
  }

  // Appends one of zeros.
  std::span<uint64_t> add_row() {
    words.resize(words.size() + words_per_row());
    return std::span(words).last(words_per_row());
  }

  static int get(std::span<const uint64_t> row, size_t i) { return row[i / 64] >> i % 64 & 1; }
  static void set(std::span<uint64_t> row, size_t i) { row[i / 64] |= uint64_t{1} << i % 64; }

  std::vector<int> wires;
  std::vector<uint64_t> words{};
  std::vector<int64_t> repeats{};  // How many shots each row stands for. Without any, one.
};

}  // namespace ketjit::runtime
