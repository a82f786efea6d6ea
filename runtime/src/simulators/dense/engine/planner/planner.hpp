// The planner's stages. Each takes time linear in the number of gates.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "simulators/dense/engine/planner/shapes.hpp"
#include "simulators/dense/engine/schedule.hpp"

namespace ketjit {

// How a small matrix acts on the index. Bit i of its row is the parity of the index under rows[i],
// and the xor with flips[i] toggles that bit alone. A diagonal has no flips.
struct Geometry {
  std::vector<Mask> rows, flips;
  std::vector<Condition> conditions;  // Elsewhere it is the identity.
  Mask sign = 0;                      // Its parity negates the entries off the diagonal.

  bool diagonal() const { return flips.empty(); }
  Mask flipped() const;
  Mask support() const;
};

// One linear map on the amplitudes.
struct Effect {
  Geometry geometry{};
  Mask row_offset = 0;  // The xor from the geometry's rows to those of the entries.

  const Piece* piece = nullptr;  // Null if the entries come from the slots.
  int64_t slot = 0;
  uint32_t first_summand = 0, summands = 0;
  bool transpose = false, conjugate = false;
  bool lossy = false;  // Never unitary.

  std::unique_ptr<Wide> wide{};
  bool cancelled = false;

  // Whether it permutes the indices by an affine map, as X, CNOT and SWAP do.
  bool affine() const { return piece && piece->exchanges && geometry.conditions.size() <= 1; }
};

// Consecutive effects whose product one step applies.
struct Cluster {
  Geometry geometry;
  std::vector<const Effect*> effects;

  bool wide() const { return effects.front()->wide != nullptr; }
  bool fragile() const;
  Form form() const;
  // Whether a change of frame can stand in for it.
  bool relabels(const Layout& layout) const;
};

// Appends the operations' angles to the summands.
std::vector<Effect> lower(const Register& reg, std::span<const Operation> operations,
                          std::vector<Summand>& summands);

// Turns P D P, for an affine permutation P and diagonals D, into diagonals.
void cancel_conjugations(std::vector<Effect>& effects);

std::vector<Cluster> fuse(const Layout& layout, const std::vector<Effect>& effects);

// The clusters of one pass, in order, and the span of pack indices that a tile covers.
struct Batch {
  std::vector<Cluster> clusters;
  Span tile;
};

std::vector<Batch> tile(const Schedule& schedule, std::vector<Cluster> clusters);

// Appends the passes and all that they refer to.
void encode(Schedule& schedule, const std::vector<Batch>& batches);

Observable group_terms(const Layout& layout, std::span<const PauliTerm> terms);

Schedule make_schedule(const Layout& layout, std::span<const Operation> operations,
                       std::span<const Readout> readouts);

}  // namespace ketjit
