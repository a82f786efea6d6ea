// Where amplitudes lie in memory.
//
// A state is an array of packs. A pack is one SIMD vector of real parts and one of imaginary parts.
// Its lanes are either the lowest bits of the index or the elements of a batch.
#pragma once

#include <array>
#include <complex>
#include <cstddef>

#include "simulators/dense/engine/bits.hpp"
#include "simulators/dense/engine/engine.hpp"

namespace ketjit {

using Complex = std::complex<double>;

constexpr int kMaxLanes = 16;
constexpr int kMaxComponents = 4;

struct Backend;

// A density matrix interleaves the bits of its rows and columns, so that a wire's two are adjacent.
enum class Side { kRow, kColumn };

inline int index_bits(const Register& reg) { return reg.wires * (reg.mixed ? 2 : 1); }

inline Mask wire_bit(const Register& reg, int wire, Side side = Side::kRow) {
  const int position = reg.wires - 1 - wire;
  return bit(reg.mixed ? 2 * position + (side == Side::kRow) : position);
}

inline Mask density_index(Mask row, Mask column) {
  const auto spread = [](Mask x) {
    x = (x | x << 16) & 0x0000ffff0000ffff;
    x = (x | x << 8) & 0x00ff00ff00ff00ff;
    x = (x | x << 4) & 0x0f0f0f0f0f0f0f0f;
    x = (x | x << 2) & 0x3333333333333333;
    return (x | x << 1) & 0x5555555555555555;
  };
  return spread(row) << 1 | spread(column);
}

// The index bits of a list of wires, lowest first: the last wire leads.
inline std::vector<Mask> wire_bits(const Register& reg, std::span<const int> wires,
                                   Side side = Side::kRow) {
  std::vector<Mask> bits(wires.size());
  for (size_t i = 0; i < wires.size(); ++i)
    bits[i] = wire_bit(reg, wires[wires.size() - 1 - i], side);
  return bits;
}

struct Layout {
  Layout(const Register& reg, bool batched);

  Register reg;
  const Backend* backend;
  int width;      // Lanes in a vector.
  int elements;   // States that share the packs: 1, or the width.
  int lane_bits;  // Index bits that select a lane.
  int pack_bits;  // Index bits that select a pack.
  size_t pack_bytes;

  size_t bytes() const { return pack_bytes << pack_bits; }
  Mask amplitudes() const { return bit(index_bits(reg)); }
};

// A state and its tangents.
using Components = std::array<std::byte*, kMaxComponents>;

// One state's amplitudes by index, for the work that is not worth a kernel.
class Amplitudes {
 public:
  Amplitudes(const Layout& layout, std::byte* data, int element = 0)
      : data_(data),
        single_(layout.reg.single),
        lane_bits_(layout.lane_bits),
        width_(layout.width),
        element_(element) {}

  Complex get(Mask index) const {
    const size_t at = place(index);
    if (single_) return {floats()[at], floats()[at + width_]};
    return {doubles()[at], doubles()[at + width_]};
  }

  void set(Mask index, Complex value) const {
    const size_t at = place(index);
    if (single_) {
      floats()[at] = float(value.real());
      floats()[at + width_] = float(value.imag());
    } else {
      doubles()[at] = value.real();
      doubles()[at + width_] = value.imag();
    }
  }

  void add(Mask index, Complex value) const { set(index, get(index) + value); }

 private:
  size_t place(Mask index) const {
    return (index >> lane_bits_) * 2 * width_ + (index & (bit(lane_bits_) - 1)) + element_;
  }
  float* floats() const { return reinterpret_cast<float*>(data_); }
  double* doubles() const { return reinterpret_cast<double*>(data_); }

  std::byte* data_;
  bool single_;
  int lane_bits_, width_, element_;
};

// The product without the library's recovery of infinities, which is slow.
inline Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// The parameters of a simulation and their gradients. A run has tangents or a batch, never both, so
// a part is a component or an element. Null values are zero.
struct Slots {
  int order = 0;
  std::array<const double*, kMaxLanes> values{};
  std::array<double*, kMaxLanes> gradients{};
  const uint8_t* wanted = nullptr;   // Null for all.
  const uint8_t* varying = nullptr;  // Which slots differ between runs. Null for all.

  int components() const { return 1 << order; }
  double real(int part, int64_t slot) const { return values[part] ? values[part][slot] : 0; }
  Complex complex(int part, int64_t slot) const { return {real(part, slot), real(part, slot + 1)}; }
};

// Whether any of a stretch of slots is marked. Null marks all.
inline bool any_marked(const uint8_t* marks, int64_t first, int64_t count) {
  if (!marks) return count > 0;
  for (int64_t i = 0; i < count; ++i) {
    if (marks[first + i]) return true;
  }
  return false;
}

}  // namespace ketjit
