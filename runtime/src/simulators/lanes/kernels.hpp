// Gates on packs of eight state vectors, which are interleaved amplitude by amplitude.
#pragma once

#include <array>
#include <vector>

#include "simulators/sampling/operators.hpp"

namespace ketjit::runtime::lanes {

inline constexpr size_t kPack = 8;

struct alignas(64) Reals {
  std::array<double, kPack> lanes{};
};

struct Amplitude {
  Reals real, imaginary;
};

// A matrix on some bits of the index, where the controls have their values.
struct LaneGate {
  enum class Kind { kFlip, kPair, kDiagonal, kSparse };
  struct Entry {
    uint32_t row, column;
    sampling::Complex value;
  };

  // The operation gives its wires and controls. Of those wires, the matrix may make more controls.
  LaneGate(const Operation& operation, const sampling::Matrix& matrix, int wires);

  Kind kind;
  uint32_t fixed = 0, controls = 0;  // The bits of all its wires, and those that must be 1.
  std::vector<uint32_t> offsets;     // Of each column.
  std::vector<Entry> entries;        // By rows. Only a pair has its zeros.
};

// What a measurement does to the amplitudes with its bit 0 and 1, in each lane.
struct Collapse {
  Reals keep_zero, keep_one, move_down;
};

// Each works on one pack of `size` amplitudes.
struct Kernels {
  // In the lanes whose bits the mask has.
  void (*apply)(const LaneGate& gate, Amplitude* pack, uint32_t size, unsigned mask);
  // The weights of 0 and of 1.
  void (*weigh)(const Amplitude* pack, uint32_t size, uint32_t bit, std::array<Reals, 2>& weights);
  void (*collapse)(Amplitude* pack, uint32_t size, uint32_t bit, const Collapse& factors);
};

// Those for the engine's instruction set.
const Kernels& kernels();

}  // namespace ketjit::runtime::lanes
