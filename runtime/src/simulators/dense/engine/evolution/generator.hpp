// The generator of an evolution, -i H for a sum H of Pauli words, and its products with a state.
#pragma once

#include <array>
#include <vector>

#include "simulators/dense/engine/schedule.hpp"
#include "simulators/dense/engine/tangents.hpp"

namespace ketjit {

// The words of an operation, each times -i. On the columns of a density matrix, their conjugates.
struct Generator {
  Generator(const Register& reg, const Operation& operation, Side side);

  Observable terms;  // The slot of a term is the number of its word.
  size_t words;
  size_t polynomials;  // 1 if H is constant.
};

// A number for each word, in each component.
using WordNumbers = std::array<std::vector<double>, kMaxComponents>;

// A generator with coefficients. Like the states, it has a component for each set of directions.
class Flow {
 public:
  // What to add to a sum while a product has its blocks in the cache: both states, with weights.
  struct Share {
    Tangents* sum;
    double from, to;
  };

  Flow(const Generator& generator, const Tangents& like);

  void bind(const WordNumbers& coefficients, double factor);

  // to += flow from
  void add_product(const Tangents& from, Tangents& to, Share share = {nullptr, 0, 0}) const;

  // Adds weight Re <bra| -i P |ket> to the number of each word P.
  void add_overlaps(const Tangents& bra, const Tangents& ket, double weight, WordNumbers& sums);

  // to += weight from
  void add_scaled(double weight, const Tangents& from, Tangents& to) const;

  // The norm of each component.
  std::array<double, kMaxComponents> norms(const Tangents& state) const;

  WordNumbers zeros() const;
  Tangents new_state() const { return {layout_, std::countr_zero(unsigned(count_))}; }

 private:
  template <typename Work>
  void for_each_block(size_t sweeps, const Work& work) const;
  void add_scaled(double weight, const std::byte* from, std::byte* to) const;

  const Generator& generator_;
  const Layout layout_;
  const Backend& backend_;
  const int count_, bits_;
  const size_t blocks_, chunks_, table_bytes_;
  Buffer tables_;
  int bound_ = 0;  // A bit for each component whose coefficients are not all zero.
  std::vector<double> scaled_, totals_;
};

}  // namespace ketjit
