// Reflectors make the Gram matrix tridiagonal. LAPACK gives its eigenvalues, and a twisted
// factorisation the vector for each.
#include "simulators/mps/leading.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "simulators/dense/engine/engine.hpp"

namespace ketjit::runtime::mps {
namespace {

constexpr int64_t kFewestRows = 8, kMostRows = 160;
constexpr double kTinyPivot = 1e-30;  // Over the largest weight.

using Needed = std::function<int64_t(const std::vector<double>&)>;

// It is compiled once for each instruction set, so nothing may be left to a call.
#define KETJIT_INLINE [[gnu::always_inline]] inline

template <int kLanes>
struct Packed {
  typedef double Type __attribute__((vector_size(8 * kLanes), may_alias));
};

template <int kLanes>
class Solver {
  using Pack = typename Packed<kLanes>::Type;

  // Complex columns, each with its real parts and then its imaginary ones, padded with zeros.
  struct Columns {
    KETJIT_INLINE Columns(int rows, int count)
        : packs((rows + kLanes - 1) / kLanes), room(Matrix::zeros(packs * kLanes, count)) {}
    KETJIT_INLINE double* real(int column) const {
      return reinterpret_cast<double*>(&room(0, column));
    }
    KETJIT_INLINE double* imag(int column) const { return real(column) + packs * kLanes; }
    KETJIT_INLINE Pack* operator[](int column) const {
      return reinterpret_cast<Pack*>(real(column));
    }
    KETJIT_INLINE Complex at(int row, int column) const {
      return {real(column)[row], imag(column)[row]};
    }
    KETJIT_INLINE void set(int row, int column, Complex value) const {
      real(column)[row] = value.real();
      imag(column)[row] = value.imag();
    }

    int packs;
    Matrix room;
  };

 public:
  KETJIT_INLINE explicit Solver(const Matrix& gram)
      : n_(static_cast<int>(gram.rows)), a_(n_, n_), diagonal_(n_), beside_(n_), factors_(n_) {
    for (int j = 0; j < n_; ++j) {
      for (int i = j; i < n_; ++i) {
        a_.set(j, i, std::conj(gram(i, j)));
        a_.set(i, j, gram(i, j));
      }
    }
    const Columns spare(n_, 1);
    for (int j = 0; j < n_; ++j) reflect(j, spare);
  }

  // It has no vectors if two weights are too close to tell theirs apart.
  KETJIT_INLINE Spectrum solve(const Needed& needed) const {
    Spectrum found{{}, eigenvalues_of_tridiagonal(diagonal_, beside_)};
    const std::vector<double> values = found.weights;
    for (double& weight : found.weights) weight = std::max(weight, 0.0);
    const auto count = static_cast<int>(needed(found.weights));
    const Columns z(n_, count);
    std::vector<double> room(3 * n_);
    for (int k = 0; k < count; ++k) {
      find_vector(values[k], kTinyPivot * values[0], room.data(), z.real(k));
      normalise(z[k]);
      for (int other = 0; other < k; ++other) add(z[k], -dot(z[other], z[k], 0), z[other], 0);
      if (!(normalise(z[k]) > 0.5)) return found;
    }
    for (int j = n_ - 2; j >= 0; --j) {
      const int first = (j + 1) / kLanes;
      for (int k = 0; k < count; ++k)
        add(z[k], -times(factors_[j], dot(a_[j], z[k], first)), a_[j], first);
    }
    found.vectors = Matrix::uninitialised(n_, count);
    for (int k = 0; k < count; ++k) {
      for (int i = 0; i < n_; ++i) found.vectors(i, k) = z.at(i, k);
    }
    return found;
  }

 private:
  // These two start at the pack `first`.
  KETJIT_INLINE Complex dot(const Pack* x, const Pack* y, int first) const {
    Pack real{}, imag{};
    for (int p = first, q = a_.packs + first; p < a_.packs; ++p, ++q) {
      real += x[p] * y[p] + x[q] * y[q];
      imag += x[p] * y[q] - x[q] * y[p];
    }
    Complex sum;
    for (int lane = 0; lane < kLanes; ++lane) sum += Complex(real[lane], imag[lane]);
    return sum;
  }

  KETJIT_INLINE void add(Pack* sum, Complex factor, const Pack* x, int first) const {
    for (int p = first, q = a_.packs + first; p < a_.packs; ++p, ++q) {
      const Pack real = x[p], imag = x[q];
      sum[p] = sum[p] + factor.real() * real - factor.imag() * imag;
      sum[q] = sum[q] + factor.real() * imag + factor.imag() * real;
    }
  }

  KETJIT_INLINE double normalise(Pack* x) const {
    const double norm = std::sqrt(dot(x, x, 0).real());
    for (int p = 0; p < 2 * a_.packs; ++p) x[p] *= 1 / norm;
    return norm;
  }

  // Clears column j below its neighbour of the diagonal, by 1 - factor v v'. The column becomes v.
  KETJIT_INLINE void reflect(int j, const Columns& w) {
    diagonal_[j] = a_.real(j)[j];
    for (int i = 0; i <= j; ++i) a_.set(i, j, 0);
    const int first = (j + 1) / kLanes;
    const double norm = std::sqrt(dot(a_[j], a_[j], first).real());
    if (norm == 0) return;
    const Complex head = a_.at(j + 1, j);
    beside_[j] = -std::copysign(norm, head.real());
    factors_[j] = (beside_[j] - head) / beside_[j];
    const Complex scale = 1.0 / (head - beside_[j]);
    for (int i = j + 1; i < n_; ++i) a_.set(i, j, i == j + 1 ? 1 : times(scale, a_.at(i, j)));

    std::fill_n(w.real(0), 2 * w.packs * kLanes, 0.0);
    for (int i = j + 1; i < n_; ++i) add(w[0], times(factors_[j], a_.at(i, j)), a_[i], first);
    add(w[0], -0.5 * times(factors_[j], dot(w[0], a_[j], first)), a_[j], first);
    for (int i = j + 1; i < n_; ++i) {
      add(a_[i], -std::conj(w.at(i, 0)), a_[j], first);
      add(a_[i], -std::conj(a_.at(i, j)), w[0], first);
    }
  }

  // Eliminates from both ends, and starts the vector where the two meet with the smallest pivot.
  KETJIT_INLINE void find_vector(double value, double tiny, double* room, double* vector) const {
    double *const down = room, *const up = room + n_, *const pivots = room + 2 * n_;
    for (int i = 0; i < n_; ++i) pivots[i] = diagonal_[i] - value;
    double from_above = 0, from_below = 0;
    for (int i = 0, k = n_ - 1; k > 0; ++i, --k) {
      const double top = diagonal_[i] - value - from_above,
                   bottom = diagonal_[k] - value - from_below;
      down[i] = beside_[i] / (std::abs(top) < tiny ? tiny : top);
      up[k] = beside_[k - 1] / (std::abs(bottom) < tiny ? tiny : bottom);
      pivots[i + 1] -= from_above = down[i] * beside_[i];
      pivots[k - 1] -= from_below = up[k] * beside_[k - 1];
    }
    int twist = 0;
    for (int i = 1; i < n_; ++i) twist = std::abs(pivots[i]) < std::abs(pivots[twist]) ? i : twist;
    vector[twist] = 1;
    for (int i = twist - 1; i >= 0; --i) vector[i] = -down[i] * vector[i + 1];
    for (int i = twist + 1; i < n_; ++i) vector[i] = -up[i] * vector[i - 1];
  }

  int n_;
  Columns a_;
  std::vector<double> diagonal_, beside_;
  std::vector<Complex> factors_;
};

Spectrum on_any(const Matrix& gram, const Needed& needed) { return Solver<2>(gram).solve(needed); }

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] Spectrum on_avx2(const Matrix& gram, const Needed& needed) {
  return Solver<4>(gram).solve(needed);
}

[[gnu::target("avx512f,fma")]] Spectrum on_avx512(const Matrix& gram, const Needed& needed) {
  return Solver<8>(gram).solve(needed);
}
#endif

}  // namespace

Spectrum leading_spectrum(const Matrix& matrix, const Needed& needed) {
  if (matrix.rows < kFewestRows || matrix.rows > kMostRows) return spectrum_by_gram_matrix(matrix);
  auto* solve = on_any;
#ifdef __x86_64__
  const std::string_view name = instruction_set();
  solve = name == "avx512" ? on_avx512 : name == "avx2" ? on_avx2 : on_any;
#endif
  const Spectrum found = solve(gram_matrix(matrix, 1), needed);
  return found.vectors ? found : spectrum_by_gram_matrix(matrix);
}

}  // namespace ketjit::runtime::mps
