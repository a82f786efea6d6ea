// Deals clusters to passes, and gathers the diagonals of each pass into tables.
#include <algorithm>
#include <array>

#include "simulators/dense/engine/backend.hpp"
#include "simulators/dense/engine/planner/planner.hpp"

namespace ketjit {
namespace {

constexpr size_t kMaxClusters = 1024;  // In a pass.
constexpr size_t kMaxSkipped = 512;    // How far a pass looks ahead.
constexpr size_t kOpenTables = 8;

// Reversing a pass keeps a copy of the tile for each fragile step, in about this much memory.
constexpr size_t kFragileBytes = size_t{1} << 21;

struct Table {
  Span span;
  Cluster cluster;
};

// Adds a diagonal to the recent table that grows least by it. Its conditions become rows.
bool add_to_table(std::vector<Table>& tables, const Cluster& diagonal, int bits) {
  std::vector<Mask> rows = diagonal.geometry.rows;
  for (const Condition& condition : diagonal.geometry.conditions) rows.push_back(condition.mask);
  Table* best = nullptr;
  Span grown;
  for (size_t i = tables.size() - std::min(tables.size(), kOpenTables); i < tables.size(); ++i) {
    Span span = tables[i].span;
    if (tables[i].cluster.effects.size() + diagonal.effects.size() <= kMaxFactors &&
        span.extend(rows, bits) &&
        (!best || span.rank() - tables[i].span.rank() < grown.rank() - best->span.rank())) {
      best = &tables[i];
      grown = span;
    }
  }
  if (!best) {
    if (!grown.extend(rows, bits)) return false;
    best = &tables.emplace_back();
  }
  best->span = grown;
  auto& effects = best->cluster.effects;
  effects.insert(effects.end(), diagonal.effects.begin(), diagonal.effects.end());
  return true;
}

// Runs all else that can run before any diagonal, so that diagonals meet.
std::vector<Cluster> gather_diagonals(std::vector<Cluster> clusters, int table_bits) {
  // Diagonals have odd levels, and the others even ones.
  std::array<int, 64> flipped_at{}, used_at{};
  std::vector<std::pair<int, size_t>> order;
  for (size_t i = 0; i < clusters.size(); ++i) {
    const Geometry& geometry = clusters[i].geometry;
    const Mask support = geometry.support(), flipped = geometry.flipped();
    int level = 0;
    for (Mask rest = support; rest; rest &= rest - 1) {
      const int b = std::countr_zero(rest);
      level = std::max(level, flipped >> b & 1 ? used_at[b] : flipped_at[b]);
    }
    level += level % 2 != geometry.diagonal();
    for (Mask rest = support; rest; rest &= rest - 1) {
      const int b = std::countr_zero(rest);
      used_at[b] = std::max(used_at[b], level);
      if (flipped >> b & 1) flipped_at[b] = level;
    }
    order.emplace_back(level, i);
  }
  std::ranges::sort(order);

  std::vector<Cluster> result;
  result.reserve(clusters.size());
  std::vector<Table> tables;
  for (size_t i = 0; i < order.size(); ++i) {
    Cluster& cluster = clusters[order[i].second];
    if (!cluster.geometry.diagonal() || !add_to_table(tables, cluster, table_bits)) {
      result.push_back(std::move(cluster));
    }
    if (i + 1 < order.size() && order[i + 1].first == order[i].first) continue;
    for (Table& table : tables) {
      table.cluster.geometry.rows.assign(table.span.basis().begin(), table.span.basis().end());
      result.push_back(std::move(table.cluster));
    }
    tables.clear();
  }
  return result;
}

class Tiler {
 public:
  Tiler(const Schedule& schedule, std::vector<Cluster> clusters)
      : schedule_(schedule), clusters_(std::move(clusters)) {
    waiting_.reserve(clusters_.size());
    for (size_t i = clusters_.size(); i--;) {
      Cluster& c = clusters_[i];
      waiting_.push_back({&c, c.geometry.flipped(), c.geometry.support(), c.wide(), c.fragile()});
    }
  }

  bool done() const { return waiting_.empty(); }

  Batch next() {
    Batch batch;
    for (int b = 0; b < schedule_.run_bits; ++b) batch.tile.extend(bit(b), schedule_.tile_bits);
    if (waiting_.back().wide || !settings().fusion) {
      if (!waiting_.back().wide) fits(batch.tile, waiting_.back());
      batch.clusters.push_back(std::move(*waiting_.back().cluster));
      waiting_.pop_back();
    } else {
      fill(batch);
    }
    for (int b = 0; b < schedule_.layout.pack_bits; ++b) {
      if (batch.tile.rank() < schedule_.tile_bits) batch.tile.extend(bit(b), schedule_.tile_bits);
    }
    return batch;
  }

 private:
  struct Item {
    Cluster* cluster;
    Mask flipped, support;
    bool wide, fragile;
  };

  bool fits(Span& tile, const Item& item) const {
    if (!item.flipped || schedule_.tile_bits == schedule_.layout.pack_bits) return true;
    const std::vector<Mask>& flips = item.cluster->geometry.flips;
    std::array<Mask, kMaxMatrixBits> moves;
    for (size_t i = 0; i < flips.size(); ++i) moves[i] = flips[i] >> schedule_.layout.lane_bits;
    return tile.extend({moves.data(), flips.size()}, schedule_.tile_bits);
  }

  // Takes each cluster that fits the tile and commutes with all that are left behind before it.
  void fill(Batch& batch) {
    const Layout& layout = schedule_.layout;
    size_t copies = std::max<size_t>(kFragileBytes / (layout.pack_bytes << schedule_.tile_bits), 1);
    Mask flipped = 0, used = 0;
    std::vector<Item> skipped;
    while (!done() && skipped.size() < kMaxSkipped && batch.clusters.size() < kMaxClusters &&
           (skipped.empty() || flipped != layout.amplitudes() - 1)) {
      const Item item = waiting_.back();
      waiting_.pop_back();
      if (!item.wide && !(item.flipped & used) && !(item.support & flipped) &&
          copies >= item.fragile && fits(batch.tile, item)) {
        copies -= item.fragile;
        batch.clusters.push_back(std::move(*item.cluster));
      } else {
        flipped |= item.flipped;
        used |= item.support;
        skipped.push_back(item);
      }
    }
    waiting_.insert(waiting_.end(), skipped.rbegin(), skipped.rend());
    // A table must cost less to fill than to apply.
    const int table_bits = std::clamp(layout.pack_bits - 5, 3, kMaxTableBits - 1);
    batch.clusters = gather_diagonals(std::move(batch.clusters), table_bits);
  }

  const Schedule& schedule_;
  std::vector<Cluster> clusters_;
  std::vector<Item> waiting_;  // The next comes last.
};

}  // namespace

std::vector<Batch> tile(const Schedule& schedule, std::vector<Cluster> clusters) {
  std::vector<Batch> batches;
  for (Tiler tiler(schedule, std::move(clusters)); !tiler.done();) batches.push_back(tiler.next());
  return batches;
}

}  // namespace ketjit
