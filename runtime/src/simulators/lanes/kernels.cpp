#include "simulators/lanes/kernels.hpp"

#include <algorithm>
#include <string_view>

#include "simulators/dense/engine/engine.hpp"

namespace ketjit::runtime::lanes {
namespace {

using sampling::Matrix;

// Whether it is the identity unless its first wire is 1.
bool is_controlled(const Matrix& matrix) {
  for (size_t i = 0; i < matrix.size; ++i) {
    for (size_t j = 0; j < matrix.size; ++j) {
      if (2 * std::min(i, j) < matrix.size && matrix(i, j) != double(i == j)) return false;
    }
  }
  return matrix.size > 2;
}

// The bodies are inlined into one function for each instruction set. They pass no vector by value,
// since that would tie them to the calling convention of one.
template <typename Vector, typename Mask>
struct Bodies {
  static constexpr size_t kWidth = sizeof(Vector) / sizeof(double);

  struct Number {
    Vector real, imaginary;
  };

  static Vector& part(const Reals& reals, size_t first) {
    return *reinterpret_cast<Vector*>(const_cast<double*>(&reals.lanes[first]));
  }

  static void load(Number& to, const Amplitude& from, size_t first) {
    to.real = part(from.real, first);
    to.imaginary = part(from.imaginary, first);
  }

  template <bool kMasked>
  static void store(Amplitude& to, size_t first, const Number& from, const Mask& mask) {
    Vector &real = part(to.real, first), &imaginary = part(to.imaginary, first);
    if constexpr (kMasked) {
      real = Vector((Mask(from.real) & mask) | (Mask(real) & ~mask));
      imaginary = Vector((Mask(from.imaginary) & mask) | (Mask(imaginary) & ~mask));
    } else {
      real = from.real;
      imaginary = from.imaginary;
    }
  }

  static void set_product(Number& to, sampling::Complex z, const Number& x) {
    to.real = z.real() * x.real - z.imag() * x.imaginary;
    to.imaginary = z.real() * x.imaginary + z.imag() * x.real;
  }

  static void add_product(Number& to, sampling::Complex z, const Number& x) {
    to.real = to.real + z.real() * x.real - z.imag() * x.imaginary;
    to.imaginary = to.imaginary + z.real() * x.imaginary + z.imag() * x.real;
  }

  // The next index in which the fixed bits are 0.
  static uint32_t next(uint32_t index, uint32_t fixed) { return ((index | fixed) + 1) & ~fixed; }

  template <bool kMasked>
  static void apply(const LaneGate& gate, Amplitude* pack, uint32_t size, size_t first,
                    const Mask& mask) {
    const uint32_t fixed = gate.fixed, offset = gate.offsets.back();
    pack += gate.controls;
    Number a, b, result;
    if (gate.kind == LaneGate::Kind::kFlip) {
      for (uint32_t i = 0; i < size; i = next(i, fixed)) {
        load(a, pack[i], first);
        load(b, pack[i + offset], first);
        store<kMasked>(pack[i], first, b, mask);
        store<kMasked>(pack[i + offset], first, a, mask);
      }
    } else if (gate.kind == LaneGate::Kind::kPair) {
      const std::array m{gate.entries[0].value, gate.entries[1].value, gate.entries[2].value,
                         gate.entries[3].value};
      for (uint32_t i = 0; i < size; i = next(i, fixed)) {
        load(a, pack[i], first);
        load(b, pack[i + offset], first);
        set_product(result, m[0], a);
        add_product(result, m[1], b);
        store<kMasked>(pack[i], first, result, mask);
        set_product(result, m[2], a);
        add_product(result, m[3], b);
        store<kMasked>(pack[i + offset], first, result, mask);
      }
    } else if (gate.kind == LaneGate::Kind::kDiagonal) {
      for (const LaneGate::Entry entry : gate.entries) {
        Amplitude* const own = pack + gate.offsets[entry.row];
        for (uint32_t i = 0; entry.value != 1.0 && i < size; i = next(i, fixed)) {
          load(a, own[i], first);
          set_product(result, entry.value, a);
          store<kMasked>(own[i], first, result, mask);
        }
      }
    } else {
      Number given[1 << sampling::kMostMatrixWires];
      for (uint32_t i = 0; i < size; i = next(i, fixed)) {
        const size_t count = gate.offsets.size();
        for (size_t k = 0; k < count; ++k) load(given[k], pack[i + gate.offsets[k]], first);
        auto entry = gate.entries.begin();
        for (size_t row = 0; row < count; ++row) {
          result.real = result.imaginary = Vector{};
          for (; entry != gate.entries.end() && entry->row == row; ++entry) {
            add_product(result, entry->value, given[entry->column]);
          }
          store<kMasked>(pack[i + gate.offsets[row]], first, result, mask);
        }
      }
    }
  }

  static void apply(const LaneGate& gate, Amplitude* pack, uint32_t size, unsigned bits) {
    constexpr unsigned kAll = (1 << kWidth) - 1;
    for (size_t first = 0; first < kPack; first += kWidth, bits >>= kWidth) {
      Mask mask{};
      if ((bits & kAll) == kAll) {
        apply<false>(gate, pack, size, first, mask);
      } else if (bits & kAll) {
        for (size_t i = 0; i < kWidth; ++i) mask[i] = -int64_t{bits >> i & 1};
        apply<true>(gate, pack, size, first, mask);
      }
    }
  }

  static void weigh(const Amplitude* pack, uint32_t size, uint32_t bit,
                    std::array<Reals, 2>& weights) {
    for (size_t first = 0; first < kPack; first += kWidth) {
      Vector zero{}, one{};
      Number a, b;
      for (uint32_t i = 0; i < size; i = next(i, bit)) {
        load(a, pack[i], first);
        load(b, pack[i + bit], first);
        zero += a.real * a.real + a.imaginary * a.imaginary;
        one += b.real * b.real + b.imaginary * b.imaginary;
      }
      part(weights[0], first) = zero;
      part(weights[1], first) = one;
    }
  }

  static void collapse(Amplitude* pack, uint32_t size, uint32_t bit, const Collapse& factors) {
    for (size_t first = 0; first < kPack; first += kWidth) {
      const Vector zero = part(factors.keep_zero, first), one = part(factors.keep_one, first),
                   down = part(factors.move_down, first);
      Number a, b;
      for (uint32_t i = 0; i < size; i = next(i, bit)) {
        load(a, pack[i], first);
        load(b, pack[i + bit], first);
        part(pack[i].real, first) = zero * a.real + down * b.real;
        part(pack[i].imaginary, first) = zero * a.imaginary + down * b.imaginary;
        part(pack[i + bit].real, first) = one * b.real;
        part(pack[i + bit].imaginary, first) = one * b.imaginary;
      }
    }
  }
};

#define KETJIT_LANE_KERNELS(name, bytes, ...)                                      \
  namespace name {                                                                 \
  typedef double Vector __attribute__((vector_size(bytes)));                       \
  typedef int64_t Mask __attribute__((vector_size(bytes)));                        \
  using Own = Bodies<Vector, Mask>;                                                \
  [[__VA_ARGS__]] void apply(const LaneGate& gate, Amplitude* pack, uint32_t size, \
                             unsigned mask) {                                      \
    Own::apply(gate, pack, size, mask);                                            \
  }                                                                                \
  [[__VA_ARGS__]] void weigh(const Amplitude* pack, uint32_t size, uint32_t bit,   \
                             std::array<Reals, 2>& weights) {                      \
    Own::weigh(pack, size, bit, weights);                                          \
  }                                                                                \
  [[__VA_ARGS__]] void collapse(Amplitude* pack, uint32_t size, uint32_t bit,      \
                                const Collapse& factors) {                         \
    Own::collapse(pack, size, bit, factors);                                       \
  }                                                                                \
  constexpr Kernels kKernels{apply, weigh, collapse};                              \
  }

KETJIT_LANE_KERNELS(baseline, 16, gnu::flatten)
#ifdef __x86_64__
KETJIT_LANE_KERNELS(avx2, 32, gnu::flatten, gnu::target("avx2,fma"))
KETJIT_LANE_KERNELS(avx512, 64, gnu::flatten, gnu::target("avx512f,avx512dq"))
#endif

}  // namespace

LaneGate::LaneGate(const Operation& operation, const Matrix& whole, int wires) : offsets{0} {
  const auto fix = [&](int wire) {
    fixed |= 1u << (wires - 1 - wire);
    return 1u << (wires - 1 - wire);
  };
  for (size_t i = 0; i < operation.controls.size(); ++i) {
    controls |= fix(operation.controls[i]) * operation.control_values[i];
  }
  Matrix matrix = whole;
  size_t first = 0;
  for (; is_controlled(matrix); ++first) {
    controls |= fix(operation.wires[first]);
    Matrix corner(matrix.size / 2);
    for (size_t i = 0; i < corner.entries.size(); ++i) {
      corner.entries[i] = matrix(corner.size + i / corner.size, corner.size + i % corner.size);
    }
    matrix = std::move(corner);
  }
  for (size_t k = operation.wires.size(); k-- > first;) {
    const uint32_t bit = fix(operation.wires[k]);
    for (size_t i = 0, count = offsets.size(); i < count; ++i) offsets.push_back(offsets[i] | bit);
  }
  bool is_diagonal = true;
  for (uint32_t i = 0; i < matrix.size; ++i) {
    for (uint32_t j = 0; j < matrix.size; ++j) is_diagonal &= i == j || matrix(i, j) == 0.0;
  }
  kind = is_diagonal ? Kind::kDiagonal : matrix.size > 2 ? Kind::kSparse : Kind::kPair;
  if (kind == Kind::kPair && matrix.is_near(sampling::pauli_matrix(1, 1), 0)) kind = Kind::kFlip;
  for (uint32_t i = 0; i < matrix.size; ++i) {
    for (uint32_t j = 0; j < matrix.size; ++j) {
      const bool is_listed = is_diagonal ? i == j : kind == Kind::kPair || matrix(i, j) != 0.0;
      if (is_listed) entries.push_back({i, j, matrix(i, j)});
    }
  }
}

const Kernels& kernels() {
#ifdef __x86_64__
  const std::string_view name = instruction_set();
  if (name == "avx512") return avx512::kKernels;
  if (name == "avx2") return avx2::kKernels;
#endif
  return baseline::kKernels;
}

}  // namespace ketjit::runtime::lanes
