#include "simulators/lanes/crowd.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace ketjit::runtime::lanes {
namespace {

using namespace sampling;

// An outcome with a smaller share is a rounding error. So few shots are drawn one by one.
constexpr double kNoiseFloor = 1e-27;
constexpr int64_t kFewShots = 16;

int64_t successes(Random& random, int64_t trials, double chance) {
  return trials == 1 ? random.uniform() < chance : random.binomial(trials, chance);
}

// Calls take(k, count) for the shots that have each outcome. The weights may add up to less than
// the total, and the other shots then have none.
void share_out(Random& random, int64_t shots, std::span<const double> weights, double total,
               auto take) {
  if (shots <= kFewShots) {
    std::array<size_t, kFewShots> picks;
    for (int64_t i = 0; i < shots; ++i) picks[i] = pick(weights, total * random.uniform());
    std::sort(picks.begin(), picks.begin() + shots);
    for (int64_t i = 0, end = 1; i < shots && picks[i] < weights.size(); i = end++) {
      while (end < shots && picks[end] == picks[i]) ++end;
      take(picks[i], end - i);
    }
    return;
  }
  for (size_t k = 0; k < weights.size() && shots > 0; total -= weights[k++]) {
    const int64_t count = random.binomial(shots, weights[k] < total ? weights[k] / total : 1);
    if (count > 0) take(k, count);
    shots -= count;
  }
}

}  // namespace

Crowd::Crowd(const Script& script, int wires, int64_t shots, Random random)
    : script_(&script),
      size_(1u << wires),
      random_(random),
      shots_{shots},
      packs_(size_),
      ledger_(script, kPack) {
  packs_[0].real.lanes[0] = 1;
}

void Crowd::copy_lane(Crowd& source, size_t from, size_t to) {
  const Amplitude* const given = source.pack_of(from);
  Amplitude* const own = pack_of(to);
  for (uint32_t i = 0; i < size_; ++i) {
    own[i].real.lanes[to % kPack] = given[i].real.lanes[from % kPack];
    own[i].imaginary.lanes[to % kPack] = given[i].imaginary.lanes[from % kPack];
  }
  ledger_.copy_lane(source.ledger_, from, to);
}

size_t Crowd::add_lane(Crowd& source, size_t lane, int64_t shots) {
  const size_t added = lanes();
  shots_.push_back(shots);
  if (packs_.size() <= added / kPack * size_) packs_.resize(packs_.size() + size_);
  copy_lane(source, lane, added);
  return added;
}

void Crowd::drop_empty_lanes() {
  for (size_t lane = lanes(); lane-- > 0;) {
    if (shots_[lane] > 0) continue;
    copy_lane(*this, lanes() - 1, lane);
    shots_[lane] = shots_.back();
    shots_.pop_back();
  }
}

Crowd Crowd::split() {
  Crowd other(*script_, std::countr_zero(size_), 0, Random(random_.next()));
  other.position_ = position_;
  other.shots_.clear();
  const size_t kept = (lanes() / 2 + kPack - 1) / kPack * kPack;
  other.packs_.reserve(packs_.size());
  for (size_t lane = kept; lane < lanes(); ++lane) other.add_lane(*this, lane, shots_[lane]);
  shots_.resize(kept);
  return other;
}

void Crowd::apply(const LaneGate& gate, Plane guard) {
  for (size_t lane = 0; lane < lanes(); lane += kPack) {
    const unsigned mask = guard ? guard[lane / 64] >> lane % 64 & 0xff : 0xff;
    if (mask != 0) kernels_->apply(gate, pack_of(lane), size_, mask);
  }
}

void Crowd::take_step(std::span<const LaneOperation> operations) {
  const Step& step = script_->steps[position_++];
  if (step.kind == Step::Kind::kMeasure) return measure(step);
  if (step.kind != Step::Kind::kOperation) return ledger_.compute(step, lanes());
  const LaneOperation& operation = operations[step.index];
  if (operation.noise) return disturb(operation, step.guard);
  apply(*operation.gate, ledger_.plane(step.guard));
}

void Crowd::measure(const Step& step) {
  const uint32_t bit = size_ >> (step.index + 1);
  const size_t before = lanes();
  // A lane may part in two. Those that are not in use are cleared.
  collapses_.assign(2 * before / kPack + 1, {});
  const auto settle = [&](size_t lane, bool outcome, double weight) {
    Collapse& own = collapses_[lane / kPack];
    Reals& factors = !outcome ? own.keep_zero : step.reset ? own.move_down : own.keep_one;
    factors.lanes[lane % kPack] = 1 / std::sqrt(weight);
    if (step.target.varies()) set_bit(ledger_.target(step.target), lane, outcome);
  };
  std::array<Reals, 2> weights;
  for (size_t lane = 0; lane < before; ++lane) {
    const size_t i = lane % kPack;
    if (i == 0) kernels_->weigh(pack_of(lane), size_, bit, weights);
    if (!bit_at(ledger_.plane(step.guard), lane)) {
      collapses_[lane / kPack].keep_zero.lanes[i] = collapses_[lane / kPack].keep_one.lanes[i] = 1;
      continue;
    }
    const double zero = weights[0].lanes[i], one = weights[1].lanes[i];
    const int64_t ones = one <= kNoiseFloor * zero ? 0
                         : zero <= kNoiseFloor * one
                             ? shots_[lane]
                             : successes(random_, shots_[lane], one / (zero + one));
    const int64_t zeros = shots_[lane] - ones;
    if (zeros > 0 && ones > 0) settle(add_lane(*this, lane, ones), true, one);
    shots_[lane] = zeros > 0 ? zeros : ones;
    settle(lane, zeros == 0, zeros > 0 ? zero : one);
  }
  for (size_t lane = 0; lane < lanes(); lane += kPack) {
    kernels_->collapse(pack_of(lane), size_, bit, collapses_[lane / kPack]);
  }
}

double Crowd::weight_of(const Amplitude* pack, size_t lane) const {
  std::array<Reals, 2> weights;
  kernels_->weigh(pack, size_, 1, weights);
  return weights[0].lanes[lane % kPack] + weights[1].lanes[lane % kPack];
}

void Crowd::scale(size_t lane, double factor) {
  for (Amplitude& amplitude : std::span(pack_of(lane), size_)) {
    amplitude.real.lanes[lane % kPack] *= factor;
    amplitude.imaginary.lanes[lane % kPack] *= factor;
  }
}

std::vector<double> Crowd::chances_of_jumps(const LaneOperation& channel, size_t lane) {
  if (!channel.gate) return channel.noise->chances;
  scale(lane, 1 / std::sqrt(weight_of(pack_of(lane), lane)));
  std::vector<double> chances;
  std::vector<Amplitude> trial;
  for (const LaneGate& jump : channel.jumps) {
    trial.assign(pack_of(lane), pack_of(lane) + size_);
    kernels_->apply(jump, trial.data(), size_, 0xff);
    chances.push_back(weight_of(trial.data(), lane));
  }
  return chances;
}

void Crowd::disturb(const LaneOperation& channel, Operand guard) {
  const size_t before = lanes();
  const double bound = channel.noise->bound;
  for (size_t lane = 0; lane < before; ++lane) {
    if (!bit_at(ledger_.plane(guard), lane)) continue;
    const int64_t candidates = successes(random_, shots_[lane], bound);
    if (candidates == 0) continue;
    const std::vector<double> chances = chances_of_jumps(channel, lane);
    share_out(random_, candidates, chances, bound, [&](size_t which, int64_t count) {
      shots_[lane] -= count;
      const size_t added = add_lane(*this, lane, count);
      kernels_->apply(channel.jumps[which], pack_of(added), size_, 1 << added % kPack);
      if (channel.gate) scale(added, 1 / std::sqrt(chances[which]));
    });
  }
  if (channel.gate) {
    const Plane guarded = ledger_.plane(guard);
    std::vector<uint64_t> quiet(guarded, guarded + ledger_.words());
    for (size_t lane = before; lane < lanes(); ++lane) set_bit(quiet.data(), lane, false);
    apply(*channel.gate, quiet.data());
  }
  if (lanes() > before) drop_empty_lanes();
}

int64_t Crowd::deliver(const Order& order, int64_t first_shot) {
  std::vector<uint32_t> outcomes(size_), owners;
  for (uint32_t index = 0; index < size_; ++index) {
    for (size_t k = 0; k < order.wires.size(); ++k) {
      outcomes[index] |= (index & size_ >> (order.wires[k] + 1) ? 1 : 0) << k;
    }
  }
  BitRows rows{{order.wires.begin(), order.wires.end()}};
  std::vector<double> weights(size_t{1} << order.wires.size());
  for (size_t lane = 0; lane < lanes(); ++lane) {
    std::ranges::fill(weights, 0);
    const Amplitude* const pack = pack_of(lane);
    for (uint32_t i = 0; i < size_; ++i) {
      const double a = pack[i].real.lanes[lane % kPack], b = pack[i].imaginary.lanes[lane % kPack];
      weights[outcomes[i]] += a * a + b * b;
    }
    const auto take = [&](size_t outcome, int64_t count) {
      owners.push_back(uint32_t(lane));
      rows.words.push_back(outcome);
      rows.repeats.push_back(count);
      shots_[lane] -= count;
    };
    share_out(random_, shots_[lane], weights, std::reduce(weights.begin(), weights.end()), take);
    // Rounding may have left a shot over.
    if (shots_[lane] > 0) take(std::ranges::max_element(weights) - weights.begin(), shots_[lane]);
  }
  order.take({ledger_, owners, rows, first_shot});
  return std::reduce(rows.repeats.begin(), rows.repeats.end());
}

}  // namespace ketjit::runtime::lanes
