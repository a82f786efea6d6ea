// Turns clusters into steps: kernels, walks, and the maps from gates' entries to coefficients.
#include <algorithm>
#include <array>

#include "simulators/dense/engine/backend.hpp"
#include "simulators/dense/engine/planner/planner.hpp"
#include "simulators/dense/engine/threads.hpp"

namespace ketjit {
namespace {

const double* reals(const std::vector<Complex>& entries) {
  return reinterpret_cast<const double*>(entries.data());
}

// Which of an effect's entries takes the amplitude at `from` to `to`.
uint16_t entry(const Effect& effect, Mask to, Mask from, bool conditional) {
  const Geometry& geometry = effect.geometry;
  const auto holds = [&](const Condition& condition) { return condition.holds(to); };
  if (conditional && !std::ranges::all_of(geometry.conditions, holds)) {
    return to == from ? Factor::kOne : Factor::kZero;
  }
  Mask row = parities(geometry.rows, to) ^ effect.row_offset;
  if (geometry.diagonal()) return to == from ? Factor::kOwn + row : Mask{Factor::kZero};
  Mask column = parities(geometry.rows, from) ^ effect.row_offset;
  if ((to ^ from) != combine(geometry.flips, row ^ column)) return Factor::kZero;
  if (effect.transpose) std::swap(row, column);
  return Factor::kOwn + (row << geometry.rows.size()) + column;
}

class Encoder {
 public:
  explicit Encoder(Schedule& schedule)
      : out_(schedule),
        layout_(schedule.layout),
        untouched_(settings().fusion ? bit(layout_.pack_bits) - 1 : 0) {}

  void add(const Batch& batch) {
    pass_ = &out_.passes.emplace_back();
    pass_->first_step = out_.steps.size();
    if (batch.clusters.front().wide()) {
      const Effect& effect = *batch.clusters.front().effects.front();
      pass_->wide = *effect.wide;
      if (!effect.wide->generator) note_fragility(effect);
      untouched_ &= ~packs(effect.geometry.support());
    } else {
      add_tiled(batch);
    }
    add_to_section();
  }

 private:
  Mask packs(Mask index) const { return index >> layout_.lane_bits; }
  Mask lanes(Mask index) const { return index & (bit(layout_.lane_bits) - 1); }

  uint32_t offset(Mask pack) const {
    uint32_t sum = 0;
    for (; pack; pack &= pack - 1) sum ^= columns_[std::countr_zero(pack)];
    return sum;
  }

  void add_tiled(const Batch& batch) {
    pass_->basis.assign(batch.tile.basis().begin(), batch.tile.basis().end());
    std::ranges::sort(pass_->basis);
    columns_.fill(0);
    origin_ = 0;
    Mask outer = bit(layout_.pack_bits) - 1;
    for (size_t i = 0; i < pass_->basis.size(); ++i) {
      columns_[63 - __builtin_clzll(pass_->basis[i])] = layout_.pack_bytes << i;
      outer ^= std::bit_floor(pass_->basis[i]);
    }
    pass_->outer = single_bits(outer);
    pass_->before = frame();
    const auto first_columns = columns_;

    for (const Cluster& cluster : batch.clusters) {
      // Bits that a gate only reads count too, so that a NaN in any of its entries shows.
      untouched_ &= ~packs(cluster.geometry.support());
      if (cluster.relabels(layout_)) {
        relabel(cluster.geometry);
      } else {
        add_step(cluster);
      }
    }
    pass_->after = frame();
    pass_->in_place = !outer && !origin_ && columns_ == first_columns;
    pass_->untouched_tiles = parities(pass_->outer, untouched_);
  }

  Frame frame() {
    const Frame frame{origin_, uint32_t(out_.words.size())};
    for (Mask pack : pass_->basis) out_.words.push_back(offset(pack));
    for (Mask pack : pass_->outer) out_.words.push_back(offset(pack));
    return frame;
  }

  void relabel(const Geometry& geometry) {
    const uint32_t move = offset(packs(geometry.flips[0]));
    const Condition when = geometry.conditions.empty() ? Condition{} : geometry.conditions[0];
    for (Mask rest = packs(when.mask); rest; rest &= rest - 1) {
      columns_[std::countr_zero(rest)] ^= move;
    }
    if (!when.value) origin_ ^= move;
  }

  void note_fragility(const Effect& effect) {
    pass_->lossy |= effect.lossy;
    if (effect.piece || effect.lossy) return;
    pass_->suspects.push_back(
        {effect.slot, int(effect.geometry.rows.size()), effect.geometry.diagonal()});
  }

  void add_step(const Cluster& cluster) {
    const Geometry& geometry = cluster.geometry;
    Step step{};
    step.bits = geometry.rows.size();
    for (size_t i = 0; i < geometry.flips.size(); ++i) {
      step.pack_flips[i] = offset(packs(geometry.flips[i]));
      step.lane_flips[i] = lanes(geometry.flips[i]);
      step.pack_bits += step.pack_flips[i] != 0;
    }
    step.has_sign = geometry.sign != 0;
    step.lane_sign = lanes(geometry.sign);
    step.kernel = choose_kernel(cluster, step);
    step.fragile = cluster.fragile();
    step.first_pack = pass_->packs;
    step.packs = bit(step.bits + step.pack_bits);
    set_lanes(step, geometry);
    set_walks(step, geometry);
    add_factors(step, cluster);
    out_.steps.push_back(step);
    ++pass_->steps;
    pass_->packs += step.packs;
    pass_->fragile_steps += step.fragile;
  }

  static uint8_t choose_kernel(const Cluster& cluster, const Step& step) {
    if (cluster.geometry.diagonal()) return kTableKernel;
    if (step.bits > 2) return kDenseKernel;
    if (step.bits == 2) return kOneByFourKernel - step.pack_bits;
    const bool twisted = step.lane_flips[0] || cluster.geometry.sign;
    return pair_kernel(!step.pack_bits ? kInPack : twisted ? kTwisted : kStraight, cluster.form());
  }

  // A condition that reads a lane bit reads at most a row's bit besides, which is 0 on the walk.
  void set_lanes(Step& step, const Geometry& geometry) const {
    step.uniform = true;
    for (int lane = 0; lane < layout_.width; ++lane) {
      const Mask index = lanes(lane), row = parities(geometry.rows, index);
      const bool active = std::ranges::all_of(geometry.conditions, [&](const Condition& c) {
        return !lanes(c.mask) || c.holds(index);
      });
      step.active_lanes |= active << lane;
      step.lane_entries[lane] = geometry.diagonal() ? row : row << step.bits | row;
      step.uniform &= active && !row;
    }
  }

  void set_walks(Step& step, const Geometry& geometry) {
    conditions_.clear();
    for (int i = 0; i < step.pack_bits; ++i)
      conditions_.push_back({packs(geometry.rows[i]), false});
    for (const Condition& c : geometry.conditions) {
      if (!lanes(c.mask)) conditions_.push_back({packs(c.mask), c.value});
    }
    const std::span<const Mask> tags =
        geometry.diagonal() ? std::span(geometry.rows) : std::span(&geometry.sign, 1);
    step.walks[kAnyState] = step.walks[kZeroState] = walk(tags);
    if (!untouched_) return;
    for (Mask mask : single_bits(untouched_)) conditions_.push_back({mask, false});
    step.walks[kZeroState] = walk(tags);
  }

  // Solves the conditions by elimination. One that no direction within a tile can meet is a guard.
  Walk walk(std::span<const Mask> tags) {
    Walk walk{.start = 0,
              .words = uint32_t(out_.words.size()),
              .first_guard = uint32_t(out_.guards.size()),
              .dimensions = 0,
              .guards = 0};
    inner_ = pass_->basis;
    outer_ = pass_->outer;
    Mask start = 0;
    for (const Condition& condition : conditions_) {
      const auto changes = [&](Mask direction) { return parity(direction & condition.mask); };
      const auto found = std::ranges::find_if(inner_, changes);
      if (found == inner_.end()) {
        out_.guards.push_back({parities(outer_, condition.mask), !condition.holds(start)});
        ++walk.guards;
        continue;
      }
      const Mask remedy = *found;
      inner_.erase(found);
      for (Mask& direction : inner_) direction ^= changes(direction) ? remedy : 0;
      for (Mask& direction : outer_) direction ^= changes(direction) ? remedy : 0;
      if (!condition.holds(start)) start ^= remedy;
    }
    const auto cursor = [&](Mask pack) {
      return offset(pack) | uint32_t(parities(tags, pack << layout_.lane_bits) << kTagShift);
    };
    walk.start = cursor(start) ^ origin_;
    walk.dimensions = inner_.size();
    uint32_t delta = 0;
    for (Mask direction : inner_) out_.words.push_back(delta ^= cursor(direction));
    for (Mask direction : outer_) out_.words.push_back(cursor(direction));
    return walk;
  }

  void add_factors(Step& step, const Cluster& cluster) {
    const Geometry& geometry = cluster.geometry;
    // The index at which the step's row is i.
    std::vector<Mask> moves = geometry.flips;
    if (geometry.diagonal()) {
      for (Mask row : geometry.rows) moves.push_back(std::bit_floor(row));
    }
    const bool own_rows = cluster.effects.front()->geometry.rows == geometry.rows &&
                          cluster.effects.size() == 1 && geometry.diagonal();
    const bool conditional = geometry.conditions.empty();
    step.first_factor = out_.factors.size();
    step.factors = cluster.effects.size();
    step.quaternion = step.bits == 1 && !geometry.diagonal();
    for (const Effect* effect : cluster.effects) {
      note_fragility(*effect);
      Factor factor{};
      if (const Piece* piece = effect->piece) {
        factor.constant = reals(piece->constant);
        factor.cosine = reals(piece->cosine);
        factor.sine = reals(piece->sine);
      }
      factor.slot = effect->slot;
      factor.size = bit(effect->geometry.rows.size() + effect->geometry.flips.size());
      factor.map = out_.maps.size();
      factor.first_summand = effect->first_summand;
      factor.summands = effect->summands;
      factor.conjugate = effect->conjugate;
      for (Mask i = 0; i < bit(step.bits); ++i) {
        const Mask to = combine(moves, i);
        if (geometry.diagonal()) {
          out_.maps.push_back(own_rows ? Factor::kOwn + (i ^ effect->row_offset)
                                       : entry(*effect, to, to, conditional));
          continue;
        }
        for (Mask j = 0; j < bit(step.bits); ++j) {
          out_.maps.push_back(entry(*effect, to, combine(moves, j), conditional));
        }
      }
      step.quaternion = step.quaternion && set_axis(factor, *effect);
      out_.factors.push_back(factor);
    }
  }

  bool set_axis(Factor& factor, const Effect& effect) const {
    const Piece* piece = effect.piece;
    if (!piece || !(piece->forms >> kQuaternion & 1)) return false;
    if (effect.summands && (piece->constant[0] != 0.0 || piece->cosine[0] != 1.0)) return false;
    for (int column = 0; column < 2; ++column) {
      const int own = out_.maps[factor.map + column] - Factor::kOwn;
      const Complex value = own < 0 ? 0 : (effect.summands ? piece->sine : piece->constant)[own];
      factor.axis[2 * column] = value.real();
      factor.axis[2 * column + 1] = effect.conjugate ? -value.imag() : value.imag();
    }
    return true;
  }

  void add_to_section() {
    if (out_.sections.empty() || section_packs_ + pass_->packs > settings().section_packs) {
      out_.sections.push_back({pass_->first_step, 0});
      section_packs_ = 0;
    }
    pass_->section = out_.sections.size() - 1;
    pass_->first_pack = section_packs_;
    for (uint32_t i = 0; i < pass_->steps; ++i) {
      out_.steps[pass_->first_step + i].first_pack += section_packs_;
    }
    out_.sections.back().steps += pass_->steps;
    section_packs_ += pass_->packs;
    out_.packs = std::max(out_.packs, section_packs_);
  }

  Schedule& out_;
  const Layout& layout_;
  Pass* pass_ = nullptr;
  size_t section_packs_ = 0;
  Mask untouched_;

  // The frame: a pack lies at the xor of the origin and the columns of its index's bits.
  std::array<uint32_t, 64> columns_{};
  uint32_t origin_ = 0;

  std::vector<Condition> conditions_;
  std::vector<Mask> inner_, outer_;
};

}  // namespace

void encode(Schedule& schedule, const std::vector<Batch>& batches) {
  Encoder encoder(schedule);
  for (const Batch& batch : batches) {
    poll();
    encoder.add(batch);
  }
}

}  // namespace ketjit
