// Where the amplitudes of a sector lie, and which of them a transition joins.
//
// The wires are split into those of the rows and those of the columns, so that a state is a matrix
// and a transition is the product of two short lists. For a molecule they are the two spins. If one
// group has to be split, there is a block for each number of ones that it has in the rows.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "simulators/subspace/charges.hpp"

namespace ketjit::runtime::subspace {

// The pairs of rows, or of columns, that one side of a transition joins.
struct Links {
  std::vector<uint32_t> from, to;
  // Where each stretch ends in which both rise by one. Empty unless those are long.
  std::vector<uint32_t> run_ends;
};

struct Side {
  std::shared_ptr<const Links> links;
  std::shared_ptr<const std::vector<double>> signs;  // One for each link.
  size_t size() const { return links->from.size(); }
};

// A transition from one block to one block.
struct Move {
  size_t from, from_width, to, to_width;
  Side rows, columns;
};

using Moves = std::vector<Move>;

class Sector {
 public:
  static constexpr size_t kAbsent = SIZE_MAX;

  // Recent ones are shared, with their lists. It throws if so many copies of a real state do not
  // fit in memory.
  static std::shared_ptr<const Sector> of(const Charges& charges, int copies);
  static void require_room(const Charges& charges, int copies);

  explicit Sector(const Charges& charges);

  const Charges& charges() const { return charges_; }
  size_t size() const { return size_; }
  Wires row_wires() const { return row_wires_; }
  size_t index_of(Wires state) const;

  // What would leave the sector is left out.
  Moves moves(const Transition& transition) const;

  // Calls visit(index, basis state) for each, in order.
  void for_each(auto visit) const {
    size_t index = 0;
    for (const Block& block : blocks_) {
      for (const Wires row : block.strings[0]) {
        for (const Wires column : block.strings[1]) visit(index++, row | column);
      }
    }
  }

 private:
  struct Block {
    size_t offset = 0;
    std::vector<Wires> strings[2];  // Of the rows and of the columns, ascending.
  };
  struct Key {
    int from, to, axis;
    Transition transition;
    auto operator<=>(const Key&) const = default;
  };

  void choose_rows();
  Side side(Key key) const;
  std::shared_ptr<const Links> link(const Key& key) const;

  Charges charges_;
  Wires row_wires_ = 0, split_ = 0;  // The second is the rows' share of the split group.
  int fewest_ = 0;                   // The ones that it has in block 0.
  std::vector<Block> blocks_;
  size_t size_ = 0;

  mutable std::mutex mutex_;
  mutable std::map<Key, Side> sides_;
  mutable size_t listed_ = 0;
};

}  // namespace ketjit::runtime::subspace
