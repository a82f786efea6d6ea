#include "simulators/stabilizer/frames.hpp"

#include <algorithm>
#include <cmath>

#include "simulators/dense/engine/threads.hpp"
#include "simulators/stabilizer/tableau.hpp"

namespace ketjit::runtime::stabilizer {
namespace {

using namespace sampling;

constexpr size_t kWords = 16, kLanes = 64 * kWords;
// The walk, which costs far more for each shot, can tell whether postselection is impossible.
constexpr int64_t kFewestTries = 1 << 22, kMostTriesPerShot = 1 << 14;

using Bits = std::array<uint64_t, kWords>;

void add(Bits& __restrict to, Plane __restrict from) {
  for (size_t i = 0; i < kWords; ++i) to[i] ^= from[i];
}

// The run without noise, in which no guarded step is taken.
struct Reference {
  std::vector<bool> outcomes;  // Of the measurements, and then of the order's wires.
};

std::optional<Reference> run_reference(const Order& order, const CliffordCircuit& circuit) {
  const auto is_pauli = [](const Move& move) {
    return move.kind == Move::Kind::kPauli || move.kind == Move::Kind::kNoise;
  };
  for (const Step& step : order.script.steps) {
    if (!step.acts() || !step.guard.varies()) continue;
    if (step.kind == Step::Kind::kMeasure) return {};
    if (!std::ranges::all_of(circuit.moves_of(step.index), is_pauli)) return {};
  }
  Tableau tableau(int(order.letters.size()));
  Reference reference;
  size_t taken = 0;
  for (const Step& step : order.script.steps) {
    if (++taken % 4096 == 0) poll();
    if (step.kind == Step::Kind::kMeasure) {
      const int wire = int(step.index);
      reference.outcomes.push_back(tableau.measure(wire));
      if (step.reset && reference.outcomes.back()) tableau.apply({Move::Kind::kPauli, wire, 1});
    } else if (step.acts() && !step.guard.varies()) {
      for (const Move& move : circuit.moves_of(step.index)) tableau.apply(move);
    }
  }
  for (const int wire : order.wires) {
    const int letter = bits_of_letter(order.letters[wire]);
    for (int i = 0; letter == 3 && i < 3; ++i) tableau.apply({Move::Kind::kPhase, wire});
    if (letter & 1) tableau.apply({Move::Kind::kHadamard, wire});
    reference.outcomes.push_back(tableau.measure(wire));
  }
  return reference;
}

// The frames of kLanes shots. A wire in an eigenstate of Z gets a random Z, which changes nothing
// there, and makes every later outcome as random as it should be.
class Frames {
 public:
  Frames(const Order& order, const CliffordCircuit& circuit, const Reference& reference,
         Random random)
      : order_(order),
        circuit_(circuit),
        outcome_(reference.outcomes.begin()),
        random_(random),
        wires_(order.letters.size()),
        ledger_(order.script, kLanes),
        hazard_left_(-std::log(random_.uniform())) {
    for (Wire& wire : wires_) randomise(wire.z);
    accepted_.fill(~uint64_t{0});
  }

  // Hands over at most so many shots. Returns how many postselection has accepted.
  int64_t run(int64_t first_shot, int64_t most) {
    size_t taken = 0;
    for (const Step& step : order_.script.steps) {
      if (++taken % (1 << 14) == 0) poll();
      if (step.kind == Step::Kind::kOperation) {
        for (const Move& move : circuit_.moves_of(step.index)) apply(move, step.guard);
      } else if (step.kind == Step::Kind::kMeasure) {
        measure(step);
      } else {
        ledger_.compute(step, kLanes);
      }
    }
    std::vector<uint32_t> lanes;
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      if (bit_at(accepted_.data(), lane)) lanes.push_back(lane);
    }
    const int64_t accepted = std::ssize(lanes);
    lanes.resize(std::min(accepted, most));
    order_.take({ledger_, lanes, final_rows(lanes), first_shot});
    return accepted;
  }

 private:
  struct Wire {
    Bits x{}, z{};
  };

  void randomise(Bits& bits) {
    for (uint64_t& word : bits) word = random_.next();
  }

  void apply(const Move& move, Operand guard) {
    if (move.kind == Move::Kind::kNoise) return disturb(move, guard);
    Wire& wire = wires_[move.wire];
    if (move.kind == Move::Kind::kCnot) {
      add(wires_[move.other].x, wire.x.data());
      add(wire.z, wires_[move.other].z.data());
    } else if (move.kind == Move::Kind::kHadamard) {
      std::swap(wire.x, wire.z);
    } else if (move.kind == Move::Kind::kPhase) {
      add(wire.z, wire.x.data());
    } else if (guard.varies()) {
      if (move.other & 1) add(wire.x, ledger_.plane(guard));
      if (move.other & 2) add(wire.z, ledger_.plane(guard));
    }
  }

  // Skips from one error to the next, across lanes and channels.
  void disturb(const Move& noise, Operand guard) {
    const Channel& channel = circuit_.channel_of(noise);
    const PauliMixture& mixture = channel.mixture;
    size_t lane = 0;
    for (; hazard_left_ < channel.hazard * double(kLanes - lane); ++lane) {
      lane = std::min(lane + size_t(hazard_left_ / channel.hazard), kLanes - 1);
      hazard_left_ = -std::log(random_.uniform());
      if (!bit_at(ledger_.plane(guard), lane)) continue;
      const size_t which = pick(mixture.weights, channel.chance * random_.uniform());
      uint32_t word = mixture.words[std::min(which, mixture.words.size() - 1)];
      for (int i = 0; word != 0; ++i, word >>= 2) {
        Wire& wire = wires_[circuit_.wire_of(noise, i)];
        wire.x[lane / 64] ^= uint64_t{word & 1} << lane % 64;
        wire.z[lane / 64] ^= uint64_t{word >> 1 & 1} << lane % 64;
      }
    }
    hazard_left_ -= channel.hazard * double(kLanes - lane);
  }

  Bits with_next_outcome(Bits flips) {
    add(flips, ledger_.plane({.number = *outcome_++}));
    return flips;
  }

  void measure(const Step& step) {
    Wire& wire = wires_[step.index];
    const Bits bits = with_next_outcome(wire.x);
    if (step.target.varies()) std::ranges::copy(bits, ledger_.target(step.target));
    for (size_t i = 0; step.postselect >= 0 && i < kWords; ++i) {
      accepted_[i] &= step.postselect ? bits[i] : ~bits[i];
    }
    if (step.reset) wire.x = {};
    randomise(wire.z);
  }

  BitRows final_rows(std::span<const uint32_t> lanes) {
    std::vector<Plane> planes;
    for (const int number : order_.wires) {
      Wire& wire = wires_[number];
      const int letter = bits_of_letter(order_.letters[number]);
      if (letter == 1) wire.x = wire.z;
      if (letter == 3) add(wire.x, wire.z.data());
      planes.push_back((wire.x = with_next_outcome(wire.x)).data());
    }
    BitRows rows{{order_.wires.begin(), order_.wires.end()}, transpose(planes, kWords)};
    const size_t width = rows.words_per_row();
    for (size_t i = 0; i < lanes.size(); ++i) {
      if (lanes[i] != i) std::copy_n(&rows.words[lanes[i] * width], width, &rows.words[i * width]);
    }
    rows.words.resize(lanes.size() * width);
    return rows;
  }

  const Order& order_;
  const CliffordCircuit& circuit_;
  std::vector<bool>::const_iterator outcome_;
  Random random_;
  std::vector<Wire> wires_;
  Ledger ledger_;
  Bits accepted_;
  double hazard_left_;  // Before the next error.
};

}  // namespace

std::optional<Delivery> sample_frames(const Order& order) {
  const CliffordCircuit circuit(order.script.gates);
  circuit.require_chances();
  const std::optional<Reference> reference = run_reference(order, circuit);
  if (!reference) return {};
  const auto run = [&](int64_t block, int64_t first) {
    return Frames(order, circuit, *reference, order.random.fork(block))
        .run(first, order.shots - first);
  };
  if (!order.script.postselects) {
    parallel_for((order.shots + kLanes - 1) / kLanes, true, [&](size_t block) {
      poll();
      run(block, block * kLanes);
    });
    return Delivery{.is_shuffled = true};
  }
  int64_t accepted = 0, tries = 0;
  for (; accepted < order.shots; tries += kLanes) {
    poll();
    if (tries >= kFewestTries + kMostTriesPerShot * accepted) return {};
    accepted += run(tries / kLanes, accepted);
  }
  return Delivery{double(accepted) / double(tries), true};
}

}  // namespace ketjit::runtime::stabilizer
