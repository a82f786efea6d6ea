// An operator as a sum of words, each a product of one-site operators, and as a chain of tensors.
#pragma once

#include "simulators/mps/tape.hpp"

namespace ketjit::runtime::mps {

// 0 to 3 are I, X, Y and Z. The other four are the matrices with a single 1.
using Letter = int;
inline Letter outer_product(int row, int column) { return 4 + 2 * row + column; }

// What a letter makes of a bit. The factor may be 0.
struct Image {
  int bit;
  Complex factor;
};
Image image_of(Letter letter, int bit);

// Their coefficients are kept elsewhere, in the same order.
class Words {
 public:
  struct Place {
    int32_t site : 28;
    uint32_t letter : 4;
  };

  // These add to the open word, and `close` ends it.
  void add(int site, Letter letter);
  // The first site has the highest bit of the row and the column.
  void add_outer_product(std::span<const int> sites, int64_t row, int64_t column);
  void close();

  int64_t size() const { return std::ssize(starts_) - 1; }
  // By site, without any I.
  std::span<const Place> operator[](int64_t word) const {
    return std::span(places_).subspan(starts_[word], starts_[word + 1] - starts_[word]);
  }

  Words adjoint() const;
  // Their matrix on a few sites, of which the first has the lowest bit.
  Mixer on_sites(int first, int count) const;

 private:
  std::vector<Place> places_;
  std::vector<size_t> starts_{0};
};

// A matrix product operator. Each word has its coefficient at its middle letter. A bond has a state
// for each distinct beginning of the words that have yet to reach theirs, and for each distinct end
// of the others.
struct Mpo {
  Mpo() = default;
  Mpo(const Words& words, int first, int last);

  int first = 0;
  std::vector<Mixer> sites;  // Each takes [left bond, bit] to [bit, right bond].
};

}  // namespace ketjit::runtime::mps
