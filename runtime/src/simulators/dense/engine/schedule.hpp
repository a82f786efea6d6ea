// What the planner makes of a circuit for one layout, and the simulation runs.
//
// A schedule is a list of passes. A pass copies each tile of the state to a scratch area, runs its
// steps there, and copies it back. A step is one kernel call, with a small matrix (or a table, for
// a diagonal) that is the product of its factors.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "simulators/dense/engine/layout.hpp"

namespace ketjit {

constexpr int kMaxMatrixBits = 5;
constexpr int kMaxTableBits = 8;
constexpr int kMaxFactors = 32;
constexpr size_t kRunBytes = 512;  // Tiles of shorter runs would waste memory bandwidth.
constexpr int kBlockBits = 8;      // Observables are applied to 2^kBlockBits packs at a time.

// A cursor has a pack's byte offset in its low bits, and above them a tag: an index into a table,
// or a sign. Both are linear in the bits of the amplitude's index, so a cursor moves by xor.
constexpr int kTagShift = 20;
constexpr uint32_t kOffsetMask = (1u << kTagShift) - 1;

// Families of 2x2 matrices that are closed under products and derivatives, and cheaper to apply.
enum Form : uint8_t {
  kComplex,
  kQuaternion,  // [[a, b], [-b*, a*]], of determinant 1.
  kReal,
  kCross,  // A real diagonal, and imaginary entries off it.
  kFormCount
};

// Where the partner of an amplitude lies.
enum Pairing : uint8_t {
  kStraight,  // In the same lane of another pack.
  kTwisted,   // In another pack, with a change of lane or sign.
  kInPack,
  kPairingCount
};

constexpr int pair_kernel(Pairing pairing, Form form) { return int{pairing} * kFormCount + form; }

enum KernelId : uint8_t {
  kTableKernel = int{kPairingCount} * kFormCount,
  kFourByFourKernel,
  kTwoByFourKernel,
  kOneByFourKernel,
  kDenseKernel,
  kKernelCount
};

// One term of an angle.
struct Summand {
  int64_t slot;
  double weight;
};

// A gate's share in a step. Its own entries are constant + cos(angle) cosine + sin(angle) sine, or
// constant alone if it has no angle, or else complex numbers from the slots.
struct Factor {
  // Each entry of the step is mapped to one of these, or to kOwn plus the index of an own entry.
  enum : uint16_t { kZero, kOne, kOwn };

  const double *constant, *cosine, *sine;  // Real and imaginary parts in turn.
  int64_t slot;
  uint32_t size;  // Own entries.
  uint32_t map;   // In Schedule::maps.
  uint32_t first_summand, summands;
  bool conjugate;

  // In a step of quaternions: the factor is cos(angle) + sin(angle) axis, or the axis if it has no
  // angle. The parts are those of the first row.
  double axis[4];
};

// The cursors that a kernel visits in each tile: an affine subspace.
struct Walk {
  uint32_t start;
  uint32_t words;  // In Schedule::words: a delta per dimension, then a shift per bit of the tile.
  uint32_t first_guard;  // In Schedule::guards: conditions on the tile's number.
  uint8_t dimensions, guards;
};

// A run from |0...0> walks only where the bits that no gate has used yet are 0.
enum Start : uint8_t { kAnyState, kZeroState };

struct Step {
  uint8_t kernel;
  uint8_t bits;       // The matrix has 2^bits columns, or the table 2^bits entries.
  uint8_t pack_bits;  // How many of the matrix's bits, the lowest, lead to other packs.
  bool quaternion;    // Whether all factors have an axis.
  bool fragile;       // Whether the conjugate transpose may fail to undo it.
  bool uniform;       // Whether all lanes have the same coefficients.
  bool has_sign;
  uint8_t lane_sign;  // Lane bits whose parity negates the partner.
  uint8_t lane_flips[kMaxMatrixBits];
  uint32_t pack_flips[kMaxMatrixBits];

  // Lane l of coefficient pack e holds entry e ^ lane_entries[l] if it is active, or the
  // identity's.
  uint16_t active_lanes;
  uint16_t lane_entries[kMaxLanes];
  uint32_t first_pack, packs;

  uint32_t first_factor, factors;
  Walk walks[2];
};

struct Generator;

// A matrix from the slots that is too large for a step, or an evolution.
struct Wide {
  enum class Kind { kMatrix, kDiagonal, kColumn, kEvolution };

  Kind kind;
  std::vector<Mask> bits;
  Mask controls = 0, control_values = 0;
  int64_t slot;
  bool transpose, conjugate;
  std::shared_ptr<const Generator> generator{};
  int64_t coefficients = 0;  // Those of an evolution.

  int64_t reals() const {
    if (kind == Kind::kEvolution) return coefficients;
    return int64_t{2} << (bits.size() * (kind == Kind::kMatrix ? 2 : 1));
  }
};

// Entries from the slots, which may or may not be unitary.
struct Suspect {
  int64_t slot;
  int bits;
  bool diagonal;
};

// Where a tile's packs lie in the scratch area. Permutation gates change this instead of the data.
struct Frame {
  uint32_t start;
  uint32_t words;  // In Schedule::words: an offset per basis vector, then per bit of the tile.
};

struct Pass {
  std::optional<Wide> wide;  // Instead of steps.
  uint32_t first_step = 0, steps = 0;
  uint32_t first_pack = 0, packs = 0;
  uint32_t section = 0;
  uint32_t fragile_steps = 0;

  // In pack indices: the basis of a tile, the first few of them consecutive bits, and the bits that
  // a tile's number sets.
  std::vector<Mask> basis, outer;
  Frame before{}, after{};
  bool in_place = false;     // The state is one tile, and no permutation moves it.
  Mask untouched_tiles = 0;  // Bits of a tile's number that leave it zero in a run from |0...0>.

  bool lossy = false;  // Never unitary.
  std::vector<Suspect> suspects;
};

// Steps whose coefficients are held at once.
struct Section {
  uint32_t first_step = 0, steps = 0;
};

// Pauli words that flip the same bits, as a table of real numbers times 1 or i.
struct TermGroup {
  struct Term {
    int64_t slot;
    uint32_t frequency;  // The tag bits whose parity gives its sign.
    uint8_t lane_sign;
    bool negative;
  };

  Mask pack_flip;
  uint8_t lane_flip;
  bool imaginary;
  int bits;                         // The table has 2^bits vectors.
  Mask tags[kMaxTableBits];         // A tag bit is the parity of the pack's index under a mask.
  uint32_t deltas[kBlockBits + 1];  // Of the tag, from one pack of a block to the next.
  size_t table;                     // In vectors.
  uint32_t first_term, terms;
};

struct Observable {
  std::vector<TermGroup> groups;
  std::vector<TermGroup::Term> terms;
  size_t vectors = 0;  // In all tables.
};

struct Schedule {
  explicit Schedule(const Layout& layout) : layout(layout) {}

  Layout layout;
  int tile_bits = 0, run_bits = 0;
  std::vector<Pass> passes;
  std::vector<Section> sections;
  std::vector<Step> steps;
  std::vector<Factor> factors;
  std::vector<Summand> summands;
  std::vector<uint16_t> maps;
  std::vector<uint32_t> words;
  std::vector<Condition> guards;
  size_t packs = 0;  // In the largest section.

  std::vector<Observable> observables;  // One for each readout.
  std::vector<size_t> passes_before;    // The same.
};

}  // namespace ketjit
