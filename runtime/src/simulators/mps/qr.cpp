#include "simulators/mps/qr.hpp"

#include <algorithm>
#include <numeric>

#include "simulators/mps/panels.hpp"

namespace ketjit::runtime::mps {
namespace {

constexpr int64_t kMostEntries = 1 << 15;  // These stay in the cache.

template <int kLanes>
struct SmallQr {
  using Pack = typename Packed<kLanes>::Type;

  KETJIT_INLINE static PivotedQr run(const Matrix& matrix, double norm, double floor, int most) {
    const auto m = static_cast<int>(matrix.rows), n = static_cast<int>(matrix.columns);
    // The weights are those of what is left of each column.
    const Panels<kLanes> a(m, n), weights(1, n);
    const double scale = 1 / norm, least = floor * scale * floor * scale;
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < m; ++i) a.set(i, j, scale * matrix(i, j));
    }
    for (int p = 0; p < a.count(); ++p) {
      Pack sum{};
      for (int i = 0; i < 2 * m; ++i) sum += a[p][i] * a[p][i];
      weights[p][0] = sum;
    }

    PivotedQr qr;
    qr.pivots.resize(n);
    std::iota(qr.pivots.begin(), qr.pivots.end(), 0);
    const Matrix reflectors = Matrix::uninitialised(m, most);
    std::vector<Complex> factors;
    int rank = 0;
    for (; rank < most; ++rank) {
      int pivot = rank;
      for (int j = rank + 1; j < n; ++j) {
        if (weights.at(0, j).real() > weights.at(0, pivot).real()) pivot = j;
      }
      if (rank > 0 && weights.at(0, pivot).real() <= least) break;
      std::swap(qr.pivots[rank], qr.pivots[pivot]);
      Complex* const v = &reflectors(0, rank);
      for (int i = 0; i < m; ++i) {
        v[i] = a.at(i, pivot);
        a.set(i, pivot, a.at(i, rank));
        a.set(i, rank, i < rank ? v[i] : 0);
      }
      const Reflector reflector(v + rank, m - rank);
      factors.push_back(reflector.factor);
      for (int p = (rank + 1) / kLanes; p < a.count(); ++p) {
        a.reflect(v, std::conj(reflector.factor), rank, p, weights[p]);
      }
      a.set(rank, rank, reflector.image);
    }

    for (int j = rank; j < n; ++j) qr.dropped_weight += weights.at(0, j).real() * norm * norm;
    qr.triangle = Matrix::uninitialised(rank, n);
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < rank; ++i) qr.triangle(i, j) = norm * a.at(i, j);
    }
    const Panels<kLanes> q(m, rank);
    for (int j = 0; j < rank; ++j) q.set(j, j, 1);
    for (int p = 0; p < q.count(); ++p) {
      for (int j = std::min(rank, (p + 1) * kLanes); j-- > 0;) {
        q.reflect(&reflectors(0, j), factors[j], j, p);
      }
    }
    qr.isometry = q.first_columns(rank);
    return qr;
  }
};

}  // namespace

PivotedQr pivoted_qr(const Matrix& matrix, double weight, double floor, int64_t most_rank) {
  most_rank = std::min({most_rank, matrix.rows, matrix.columns});
  if (matrix.size() > kMostEntries) return qr_by_lapack(matrix, floor, most_rank);
  return on_widest_lanes<SmallQr>(matrix, std::sqrt(weight), floor, static_cast<int>(most_rank));
}

}  // namespace ketjit::runtime::mps
