// The code that is built once for each instruction set and precision, and the choice among them.
#pragma once

#include <string_view>

#include "simulators/dense/engine/schedule.hpp"

namespace ketjit {

// One walk in one tile. After the i-th cursor comes its xor with deltas[trailing zeros of i].
struct Sweep {
  const Step* step;
  const uint32_t* deltas;
  uint32_t start, count;
};

// Matrices and sums are arrays of packs.
struct Kernel {
  // state = matrix state
  void (*apply)(const Sweep&, const std::byte* matrix, std::byte* state);
  // to += sign matrix from
  void (*add)(const Sweep&, const std::byte* matrix, int sign, const std::byte* from,
              std::byte* to);
  // sums += costate state^H
  void (*overlap)(const Sweep&, const std::byte* costate, const std::byte* state, std::byte* sums);
  // In one loop: apply to the state, overlap, apply to the costate.
  void (*undo)(const Sweep&, const std::byte* adjoint, std::byte* costate, std::byte* state,
               std::byte* sums);
};

// The copy of a tile, in runs of consecutive packs. Offsets are in bytes.
struct TileCopy {
  int run_bits, bits;
  size_t memory_start;
  uint32_t scratch_start;
  const Mask* basis;
  const uint32_t* offsets;
};

// Some steps, to compute the coefficients of, or to pull the gradients of those back to the slots.
struct Binding {
  const Schedule* schedule;
  const Slots* slots;
  const uint32_t* steps;
  size_t count;
  bool per_lane;
  Components matrices, adjoints;  // Adjoints may be null.
  uint8_t* moving;                // For each step, bit c is set if component c is not zero.
  std::array<double*, 2> totals;  // Packs of doubles. Pulling clears them.
};

// 2^bits consecutive packs of a state.
struct Block {
  Mask first;
  int bits;
};

struct Backend {
  int width;
  Kernel kernels[kKernelCount];

  void (*gather)(const TileCopy&, const std::byte* memory, std::byte* scratch);
  void (*scatter)(const TileCopy&, std::byte* memory, const std::byte* scratch);
  // Adds so many vectors to doubles, and clears them.
  void (*flush)(std::byte* sums, size_t vectors, double* totals);

  void (*bind)(const Binding&);
  void (*pull)(const Binding&);

  // Fills the groups' tables from one row of slots, or from one for each lane.
  void (*bind_terms)(const Observable&, const double* const* values, bool per_lane,
                     std::byte* tables);
  // Adds a block of the observable times the state to `out`.
  void (*add_terms)(const Observable&, const std::byte* tables, Block, const std::byte* state,
                    std::byte* out);
  // Adds a block's share of the gradient of Re <bra|group|ket> with respect to the group's table.
  void (*overlap_terms)(const TermGroup&, Block, const std::byte* bra, const std::byte* ket,
                        std::byte* sums);

  // Adds Re <a|b> to the totals, lane by lane.
  void (*dot)(const std::byte* a, const std::byte* b, size_t packs, double* totals);
  // Adds Re(conj(a) b) to the totals, amplitude by amplitude.
  void (*products)(const std::byte* a, const std::byte* b, size_t packs, double* totals);
  // to += weights from, with a weight for each lane. The next pack's come `stride` later.
  void (*add_scaled)(const double* weights, size_t stride, const std::byte* from, size_t packs,
                     std::byte* to);
};

struct InstructionSet {
  const char* name;
  Backend doubles, floats;
};

struct Settings {
  const InstructionSet* instruction_set;
  bool fusion = true;
  int threads = 0;  // 0 follows the CPU affinity.
  size_t tile_bytes = size_t{1} << 17;
  size_t section_packs = size_t{1} << 15;
  size_t checkpoint_bytes = size_t{1} << 26;
  double threaded_work = 2e4;  // Packs times steps from which threads pay.
};

// Read from the environment on first use. Throws for as long as a variable is not valid.
const Settings& settings();

// For tests, while no plan or state exists.
void override_settings(const Settings& replacement);

// Throws if this machine or this build lacks it.
const InstructionSet& find_instruction_set(std::string_view name);

}  // namespace ketjit
