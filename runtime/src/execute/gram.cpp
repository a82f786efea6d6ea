#include "execute/gram.hpp"

#include <algorithm>

#include "simulators/dense/engine/threads.hpp"
#include "simulators/vectors.hpp"

namespace ketjit::runtime {
namespace {

using vectors::load, vectors::total, vectors::Vector;

// A task takes a tile of the result. It reads its vectors a piece at a time, so that those of a few
// rows stay in the first cache, and those of the columns in the second.
constexpr size_t kTile = 48, kPiece = 1024;
constexpr size_t kFewestTasks = 16;

struct Tile {
  std::span<const RealView> rows, columns;
  bool is_triangle;
  size_t first, end;  // Of the reals.
  double* sums;
  size_t stride;
};

// The tile's entries from (row, column) on, as many as the registers hold.
template <typename Real, int kWidth, int kRows, int kColumns>
[[gnu::always_inline]] inline void add_corner(const Tile& tile, size_t row, size_t column,
                                              size_t first, size_t end) {
  const auto data = [](std::span<const RealView> views, size_t k) {
    return static_cast<const Real*>(views[std::min(k, views.size() - 1)].data);
  };
  const Real *a[kRows], *b[kColumns];
  for (int i = 0; i < kRows; ++i) a[i] = data(tile.rows, row + i);
  for (int j = 0; j < kColumns; ++j) b[j] = data(tile.columns, column + j);
  Vector<kWidth> sums[kRows * kColumns] = {};
  for (; first + kWidth <= end; first += kWidth) {
#pragma GCC unroll 16
    for (int e = 0; e < kRows * kColumns; ++e) {
      sums[e] += load<kWidth>(a[e % kRows] + first) * load<kWidth>(b[e / kRows] + first);
    }
  }
  double totals[kRows * kColumns];
#pragma GCC unroll 16
  for (int e = 0; e < kRows * kColumns; ++e) totals[e] = total(sums[e]);
  for (size_t e = 0; e < kRows * kColumns; ++e) {
    const size_t i = e % kRows, j = e / kRows;
    if (row + i >= tile.rows.size() || column + j >= tile.columns.size()) continue;
    for (size_t k = first; k < end; ++k) totals[e] += double(a[i][k]) * double(b[j][k]);
    tile.sums[(row + i) * tile.stride + column + j] += totals[e];
  }
}

template <typename Real>
void add_tile(const Tile& tile) {
  for (size_t first = tile.first; first < tile.end; first += kPiece) {
    poll();
    vectors::at_full_width([&]<int kWidth>() KETJIT_INLINE {
      constexpr int kRows = kWidth == 8 ? 4 : 3, kColumns = kRows;
      for (size_t row = 0; row < tile.rows.size(); row += kRows) {
        const size_t columns = tile.is_triangle ? row + 1 : tile.columns.size();
        for (size_t column = 0; column < columns; column += kColumns) {
          add_corner<Real, kWidth, kRows, kColumns>(tile, row, column, first,
                                                    std::min(first + kPiece, tile.end));
        }
      }
    });
  }
}

}  // namespace

std::vector<double> dot_products(std::span<const RealView> rows,
                                 std::span<const RealView> columns) {
  const bool is_square = rows.data() == columns.data();
  const size_t size = rows[0].size, entries = rows.size() * columns.size();
  std::vector<std::pair<size_t, size_t>> corners;
  for (size_t row = 0; row < rows.size(); row += kTile) {
    for (size_t column = 0; column < (is_square ? row + 1 : columns.size()); column += kTile) {
      corners.emplace_back(row, column);
    }
  }
  // A few tiles are also split along the vectors. Their parts are added in order.
  const size_t pieces = (size + kPiece - 1) / kPiece;
  const size_t parts = std::clamp<size_t>(kFewestTasks / corners.size(), 1, pieces);
  std::vector<double> sums(parts * entries);
  parallel_for(corners.size() * parts, entries * size > 1 << 20, [&](size_t task) {
    const auto [row, column] = corners[task / parts];
    const size_t part = task % parts;
    const Tile tile{rows.subspan(row, std::min(kTile, rows.size() - row)),
                    columns.subspan(column, std::min(kTile, columns.size() - column)),
                    is_square && row == column,
                    pieces * part / parts * kPiece,
                    std::min(pieces * (part + 1) / parts * kPiece, size),
                    &sums[part * entries + row * columns.size() + column],
                    columns.size()};
    rows[0].single ? add_tile<float>(tile) : add_tile<double>(tile);
  });
  for (size_t e = entries; e < sums.size(); ++e) sums[e % entries] += sums[e];
  sums.resize(entries);
  return sums;
}

}  // namespace ketjit::runtime
