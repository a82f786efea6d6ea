// Reflectors make the Gram matrix tridiagonal. LAPACK gives its eigenvalues, and a twisted
// factorisation the vector for each.
#include "simulators/mps/leading.hpp"

#include <algorithm>

#include "simulators/mps/panels.hpp"

namespace ketjit::runtime::mps {
namespace {

constexpr int64_t kFewestRows = 8, kMostRows = 160;
constexpr double kTinyPivot = 1e-30;

using Needed = std::function<int64_t(const std::vector<double>&)>;

template <int kLanes>
class Solver {
  using Pack = typename Packed<kLanes>::Type;

 public:
  // `gram` has the trace 1. There are no vectors if two weights are too close to tell theirs apart.
  KETJIT_INLINE static Spectrum run(const Matrix& gram, double weight, const Needed& needed) {
    const Solver solver(gram);
    const auto values = eigenvalues_of_tridiagonal(solver.diagonal_, solver.beside_);
    Spectrum found{{}, values};
    for (double& own : found.weights) own = std::max(own, 0.0) * weight;
    found.vectors = solver.vectors(values, static_cast<int>(needed(found.weights)));
    return found;
  }

 private:
  KETJIT_INLINE explicit Solver(const Matrix& gram)
      : n_(static_cast<int>(gram.rows)),
        reflectors_(Matrix::zeros(n_, n_)),
        diagonal_(n_),
        beside_(n_),
        factors_(n_) {
    const Panels<kLanes> a(n_, n_), spare(2, n_);
    for (int j = 0; j < n_; ++j) {
      for (int i = j; i < n_; ++i) {
        a.set(j, i, std::conj(gram(i, j)));
        a.set(i, j, gram(i, j));
      }
    }
    std::vector<Complex> w(n_);
    for (int j = 0; j < n_; ++j) {
      diagonal_[j] = a.at(j, j).real();
      if (j + 1 < n_) clear_column(a, j, spare, w.data());
    }
  }

  // Below its neighbour of the diagonal. The rest of the matrix loses v w' + w v'.
  KETJIT_INLINE void clear_column(const Panels<kLanes>& a, int j, const Panels<kLanes>& adjoints,
                                  Complex* w) {
    const int first = j + 1, n = n_;
    Complex* const v = &reflectors_(0, j);
    for (int i = first; i < n; ++i) v[i] = std::conj(a.at(j, i));
    const Reflector reflector(v + first, n - first);
    const Complex factor = factors_[j] = reflector.factor;
    beside_[j] = reflector.image;

    for (int p = first / kLanes; p < a.count(); ++p) {
      a.overlap(v, first, p, adjoints[p][0], adjoints[p][1]);
    }
    Complex along;
    for (int i = first; i < n; ++i) {
      w[i] = times(factor, std::conj(adjoints.at(0, i)));
      along += times(std::conj(w[i]), v[i]);
    }
    along = -0.5 * times(factor, along);
    for (int i = first; i < n; ++i) {
      w[i] += times(along, v[i]);
      adjoints.set(0, i, std::conj(w[i]));
      adjoints.set(1, i, std::conj(v[i]));
    }
    // The lanes of earlier columns get nonsense, which nothing reads.
    for (int p = first / kLanes; p < a.count(); ++p) {
      Pack* const x = a[p];
      const Pack wr = adjoints[p][0], wi = adjoints[p][1], vr = adjoints[p][2], vi = adjoints[p][3];
      for (int i = first; i < n; ++i) {
        const double b = v[i].real(), c = v[i].imag(), d = w[i].real(), e = w[i].imag();
        x[2 * i] = x[2 * i] - b * wr + c * wi - d * vr + e * vi;
        x[2 * i + 1] = x[2 * i + 1] - b * wi - c * wr - d * vi - e * vr;
      }
    }
  }

  KETJIT_INLINE Matrix vectors(const std::vector<double>& values, int count) const {
    const Panels<kLanes> z(n_, count), spare(2 * n_, 1);
    for (int p = 0; p < z.count(); ++p) {
      Pack own{};
      for (int k = 0; k < kLanes; ++k) own[k] = values[std::min(p * kLanes + k, count - 1)];
      find_vectors(own, spare[0], z[p]);
    }
    if (!orthonormalise(z, count)) return {};
    for (int p = 0; p < z.count(); ++p) {
      for (int j = n_ - 2; j >= 0; --j) z.reflect(&reflectors_(0, j), factors_[j], j + 1, p);
    }
    return z.first_columns(count);
  }

  // Eliminates from both ends, and starts each vector where the two meet with the smallest pivot.
  KETJIT_INLINE void find_vectors(const Pack& values, Pack* room, Pack* panel) const {
    Pack *const down = room, *const up = room + n_, *const pivots = room + 2 * n_;
    const Pack zero{}, tiny = zero + kTinyPivot;
    for (int i = 0; i < n_; ++i) pivots[i] = diagonal_[i] - values;
    Pack from_above{}, from_below{};
    for (int i = 0, k = n_ - 1; k > 0; ++i, --k) {
      const Pack top = diagonal_[i] - values - from_above;
      const Pack bottom = diagonal_[k] - values - from_below;
      down[i] = beside_[i] / (top * top < tiny * tiny ? tiny : top);
      up[k] = beside_[k - 1] / (bottom * bottom < tiny * tiny ? tiny : bottom);
      pivots[i + 1] -= from_above = down[i] * beside_[i];
      pivots[k - 1] -= from_below = up[k] * beside_[k - 1];
    }
    Pack twist{}, least = pivots[0] * pivots[0];
    for (int i = 1; i < n_; ++i) {
      const Pack square = pivots[i] * pivots[i];
      twist = square < least ? zero + double(i) : twist;
      least = square < least ? square : least;
    }
    Pack entry{};
    for (int i = n_ - 1; i >= 0; --i) {
      panel[2 * i] = entry = twist == double(i) ? zero + 1.0 : -down[i] * entry;
    }
    for (int i = 1; i < n_; ++i) {
      panel[2 * i] = entry = twist < double(i) ? -up[i] * entry : panel[2 * i];
    }
  }

  // Of real columns. It fails if one lies mostly along those before it.
  KETJIT_INLINE bool orthonormalise(const Panels<kLanes>& z, int count) const {
    std::vector<double> own(n_), weights(count);
    for (int k = 0; k < count; ++k) {
      for (int i = 0; i < n_; ++i) weights[k] += z.at(i, k).real() * z.at(i, k).real();
    }
    for (int k = 0; k < count; ++k) {
      double weight = 0;
      for (int i = 0; i < n_; ++i) own[i] = z.at(i, k).real(), weight += own[i] * own[i];
      if (!(weight > 0.25 * weights[k])) return false;
      const double scale = 1 / std::sqrt(weight);
      for (double& entry : own) entry *= scale;
      for (int p = (k + 1) / kLanes; p < z.count(); ++p) {
        Pack *const x = z[p], along{};
        for (int i = 0; i < n_; ++i) along += own[i] * x[2 * i];
        for (int lane = 0; p * kLanes + lane < k; ++lane) along[lane] = 0;
        for (int i = 0; i < n_; ++i) x[2 * i] -= own[i] * along;
      }
      for (int i = 0; i < n_; ++i) z.set(i, k, own[i]);
    }
    return true;
  }

  int n_;
  Matrix reflectors_;
  std::vector<double> diagonal_, beside_;
  std::vector<Complex> factors_;
};

}  // namespace

Spectrum leading_spectrum(const Matrix& matrix, double weight, const Needed& needed) {
  if (matrix.rows < kFewestRows || matrix.rows > kMostRows) return spectrum_by_gram_matrix(matrix);
  const Spectrum found = on_widest_lanes<Solver>(gram_matrix(matrix, 1 / weight), weight, needed);
  return found.vectors ? found : spectrum_by_gram_matrix(matrix);
}

}  // namespace ketjit::runtime::mps
