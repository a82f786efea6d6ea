// Joins effects into clusters: always where they have one geometry, and into a 4x4 matrix where
// that is cheaper than its parts.
#include <algorithm>
#include <array>
#include <cmath>

#include "simulators/dense/engine/backend.hpp"
#include "simulators/dense/engine/planner/planner.hpp"

namespace ketjit {
namespace {

constexpr int kNone = -1;

// The latest item on each bit.
class Frontier {
 public:
  Frontier() { latest_.fill(kNone); }

  // The item that is latest on all these bits, if there is one.
  int common(Mask bits) const {
    const int item = bits ? latest_[std::countr_zero(bits)] : kNone;
    for (; bits; bits &= bits - 1) {
      if (latest_[std::countr_zero(bits)] != item) return kNone;
    }
    return item;
  }

  void set(Mask bits, int item) {
    for (; bits; bits &= bits - 1) latest_[std::countr_zero(bits)] = item;
  }

 private:
  std::array<int, 64> latest_;
};

// Steps number a matrix's bits from the highest index bit down, so that lane bits come last.
Geometry ordered(Geometry geometry) {
  if (geometry.flips.size() > 1) {
    std::ranges::sort(geometry.flips, std::greater{});
    geometry.rows = geometry.flips;
  }
  return geometry;
}

bool joins(const Geometry& a, const Geometry& b) {
  if (a.rows.size() != 1 || a.rows != b.rows || a.conditions != b.conditions || a.sign != b.sign) {
    return false;
  }
  return a.flips == b.flips || (a.diagonal() && b.flips == b.rows) ||
         (b.diagonal() && a.flips == a.rows);
}

std::vector<Cluster> fuse_alike(const std::vector<Effect>& effects) {
  std::vector<Cluster> clusters;
  clusters.reserve(effects.size());
  Frontier frontier;
  for (const Effect& effect : effects) {
    if (effect.cancelled) continue;
    const Mask support = effect.geometry.support();
    const int last = settings().fusion && !effect.wide ? frontier.common(support) : kNone;
    if (last != kNone && !clusters[last].wide() && clusters[last].effects.size() < kMaxFactors &&
        joins(clusters[last].geometry, effect.geometry)) {
      if (!effect.geometry.diagonal()) clusters[last].geometry.flips = effect.geometry.flips;
      clusters[last].effects.push_back(&effect);
    } else {
      frontier.set(support, clusters.size());
      clusters.push_back({ordered(effect.geometry), {&effect}});
    }
  }
  return clusters;
}

// Roughly in cycles for each pack.
constexpr double kFourByFourCost = 11;

double cost(const Cluster& cluster, const Layout& layout) {
  const Geometry& geometry = cluster.geometry;
  if (cluster.relabels(layout)) return 0;
  if (geometry.diagonal()) return 1;
  if (geometry.flips.size() > 1) return kFourByFourCost;
  const double whole = cluster.form() == kReal || cluster.form() == kCross ? 3 : 4.5;
  return geometry.conditions.empty() ? whole : whole / 2;
}

// Consecutive clusters within two bits.
struct Run {
  Mask support;
  std::vector<Cluster*> members;
  size_t factors;
  bool open;
};

std::vector<Run> find_runs(std::vector<Cluster>& clusters) {
  std::vector<Run> runs;
  runs.reserve(clusters.size());
  Frontier frontier;
  for (Cluster& cluster : clusters) {
    const Mask support = cluster.geometry.support();
    const bool small = std::popcount(support) <= 2 && !cluster.wide() && !cluster.geometry.sign;
    const size_t factors = cluster.effects.size();
    const auto accepts = [&](int run, size_t more) {
      return small && run != kNone && runs[run].open && runs[run].factors + more <= kMaxFactors;
    };
    if (const int last = frontier.common(support); accepts(last, factors)) {
      runs[last].members.push_back(&cluster);
      runs[last].factors += factors;
      continue;
    }
    Run run{support, {}, factors, small};
    for (Mask rest = support; small && rest; rest &= rest - 1) {
      const int last = frontier.common(rest & -rest);
      if (!accepts(last, run.factors) || runs[last].support != (rest & -rest)) continue;
      run.members.insert(run.members.end(), runs[last].members.begin(), runs[last].members.end());
      run.factors += runs[last].factors;
      runs[last].members.clear();
    }
    run.members.push_back(&cluster);
    frontier.set(support, runs.size());
    runs.push_back(std::move(run));
  }
  return runs;
}

}  // namespace

std::vector<Cluster> fuse(const Layout& layout, const std::vector<Effect>& effects) {
  // On smaller states, products of 4x4 matrices cost more than they save.
  constexpr int kLeastPackBits = 6;

  std::vector<Cluster> clusters = fuse_alike(effects), fused;
  if (!settings().fusion || layout.pack_bits < kLeastPackBits) return clusters;
  fused.reserve(clusters.size());
  for (const Run& run : find_runs(clusters)) {
    double parts = 0;
    bool diagonal = true;
    for (const Cluster* member : run.members) {
      parts += cost(*member, layout);
      diagonal &= member->geometry.diagonal();
    }
    if (parts <= kFourByFourCost || diagonal || std::popcount(run.support) != 2) {
      for (Cluster* member : run.members) fused.push_back(std::move(*member));
      continue;
    }
    Cluster& whole = fused.emplace_back();
    whole.geometry = ordered({.rows = {}, .flips = single_bits(run.support), .conditions = {}});
    for (const Cluster* member : run.members) {
      whole.effects.insert(whole.effects.end(), member->effects.begin(), member->effects.end());
    }
  }
  return fused;
}

}  // namespace ketjit
