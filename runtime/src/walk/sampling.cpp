#include "walk/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "engine/gates.hpp"
#include "support/interrupt.hpp"

namespace ketjit::runtime {
namespace {

using Kind = Readout::Kind;

constexpr int kY = 2, kZ = 3;
constexpr int64_t kShotsAtOnce = 1 << 20;
// A binomial draw costs as much as this many shots.
constexpr int64_t kShotsForSharing = 64;
// Shots are drawn from the probabilities of their own wires, if those are few beside them.
constexpr size_t kFewWires = 12, kMostSharedWires = 20;

bool accepts(const Basis& basis, const PauliTerm& term) {
  for (size_t i = 0; i < term.wires.size(); ++i) {
    const int letter = basis.letters[term.wires[i]];
    if (letter != 0 && letter != term.letters[i]) return false;
  }
  return true;
}

// The wires that a basis serves. Those of the computational one include what is not wanted, so that
// its samples are the same whichever results a program uses.
std::vector<int> wires_of(const Query& query, const Basis& basis) {
  std::vector<int> letters = basis.letters, wires;
  for (size_t i = 0; basis.is_computational && i < query.readouts.size(); ++i) {
    for (const int wire : query.readouts[i].wires) letters[wire] = kZ;
    for (const PauliTerm& term : query.readouts[i].terms) {
      for (const int wire : term.wires) letters[wire] = kZ;
    }
  }
  for (int wire = 0; wire < std::ssize(letters); ++wire) {
    if (letters[wire] != 0) wires.push_back(wire);
  }
  return wires;
}

// How many of the shots have each outcome. Many shots take no longer than a few for each outcome.
std::vector<int64_t> draw_counts(std::vector<double> weights, int64_t shots, Random random) {
  for (double& weight : weights) weight = std::max(weight, 0.0);
  std::vector<double> sums(weights.size());
  std::partial_sum(weights.begin(), weights.end(), sums.begin());
  std::vector<int64_t> counts(weights.size());
  if (shots / std::ssize(weights) < kShotsForSharing) {
    for (int64_t shot = 1; shot <= shots; ++shot) {
      if (shot % kShotsAtOnce == 0) check_interrupt();
      ++counts[std::ranges::lower_bound(sums, random.uniform() * sums.back()) - sums.begin()];
    }
    return counts;
  }
  for (size_t i = weights.size(); shots > 0 && i-- > 0;) {
    if (i % 4096 == 4095) check_interrupt();
    shots -= counts[i] = random.binomial(shots, weights[i] / sums[i]);
  }
  return counts;
}

void sample_marginal(const Query& query, const Basis& basis, const Register& reg,
                     const State& state, std::span<const int> wires, Random random) {
  const std::vector<int64_t> counts = draw_counts(state.marginal(wires), query.shots, random);
  std::vector<uint64_t> shots;
  std::vector<int64_t> repeats;
  for (size_t outcome = 0; outcome < counts.size(); ++outcome) {
    if (counts[outcome] == 0) continue;
    uint64_t& shot = shots.emplace_back();
    for (size_t i = 0; i < wires.size(); ++i) {
      shot |= (outcome >> (wires.size() - 1 - i) & 1) << (reg.wires - 1 - wires[i]);
    }
    repeats.push_back(counts[outcome]);
  }
  tally(query, basis, reg.wires, shots, 0, repeats);
}

void sample_basis(const Query& query, const Basis& basis, const Register& reg, State& state,
                  Random random) {
  if (const std::vector<Operation> rotation = basis.rotation(); !rotation.empty()) {
    state.apply(*make_plan(reg, rotation, {}), {});
  }
  const std::vector<int> wires = wires_of(query, basis);
  if (wires.size() <= kFewWires ||
      (wires.size() <= kMostSharedWires && query.shots >> wires.size() >= kShotsForSharing)) {
    return sample_marginal(query, basis, reg, state, wires, random);
  }
  std::vector<double> points;
  std::vector<uint64_t> shots;
  for (int64_t done = 0; done < query.shots; done += kShotsAtOnce) {
    check_interrupt();
    points.resize(std::min(kShotsAtOnce, query.shots - done));
    shots.resize(points.size());
    random.ascending(points);
    state.sample(points, shots);
    tally(query, basis, reg.wires, shots, done);
  }
}

}  // namespace

void poison(const Query& query, int wires) {
  for (size_t i = 0; i < query.readouts.size(); ++i) {
    if (!query.results[i]) continue;
    const int64_t width = width_of(query.readouts[i], wires);
    const Kind kind = query.readouts[i].kind;
    if (kind == Kind::kSamples || kind == Kind::kValueSamples) {
      std::fill_n(query.results[i] + query.first_row * width, query.shots * width, NAN);
    } else {
      std::fill_n(query.results[i], width, NAN);
    }
  }
}

std::vector<Operation> Basis::rotation() const {
  static const int hadamard = gate_id("Hadamard"), phase = gate_id("S");
  std::vector<Operation> operations;
  for (int wire = 0; wire < std::ssize(letters); ++wire) {
    if (letters[wire] == 0 || letters[wire] == kZ) continue;
    for (const int gate : {phase, hadamard}) {
      if (gate == phase && letters[wire] != kY) continue;
      Operation& operation = operations.emplace_back();
      operation.gate = gate;
      operation.inverted = gate == phase;
      operation.wires = {wire};
    }
  }
  return operations;
}

std::vector<Basis> choose_bases(const Query& query, int wires) {
  std::vector<Basis> bases;
  Basis computational{true, std::vector<int>(wires), {}};
  bool needs_computational = false;
  const auto measure = [](Basis& basis, int wire, int letter) { basis.letters[wire] = letter; };
  for (size_t i = 0; i < query.readouts.size(); ++i) {
    const Readout& readout = query.readouts[i];
    if (!query.results[i]) continue;
    needs_computational |= readout.kind == Kind::kProbabilities || readout.kind == Kind::kSamples;
    for (const int wire : readout.wires) measure(computational, wire, kZ);
    for (const PauliTerm& term : readout.terms) {
      if (term.wires.empty()) continue;
      Basis* basis = &computational;
      if (std::ranges::count(term.letters, kZ) < std::ssize(term.letters)) {
        const auto found = std::ranges::find_if(bases, [&](auto& b) { return accepts(b, term); });
        basis = found != bases.end()
                    ? &*found
                    : &bases.emplace_back(Basis{false, std::vector<int>(wires), {}});
      }
      for (size_t j = 0; j < term.wires.size(); ++j) {
        measure(*basis, term.wires[j], term.letters[j]);
      }
      basis->terms.push_back({&term, query.results[i]});
    }
  }
  if (needs_computational || !computational.terms.empty()) {
    bases.push_back(std::move(computational));
  }
  return bases;
}

void tally(const Query& query, const Basis& basis, int wires, std::span<const uint64_t> shots,
           int64_t first_shot, std::span<const int64_t> repeats) {
  const int words = words_for(wires);
  const int64_t count = std::ssize(shots) / words;
  std::vector<int64_t> sums(basis.terms.size());
  // Simulated shots come sorted, so equal ones are handled together.
  for (int64_t start = 0, end = 1; start < count; start = end++) {
    const uint64_t* const shot = &shots[start * words];
    while (end < count && std::equal(shot, shot + words, &shots[end * words])) ++end;
    if (start % 4096 == 4095) check_interrupt();
    const int64_t times = repeats.empty() ? end - start : repeats[start];
    const int64_t first_row = query.first_row + std::exchange(first_shot, first_shot + times);
    const auto bit = [&](int wire) -> int {
      const unsigned position = wires - 1 - wire;
      return shot[position / 64] >> position % 64 & 1;
    };
    for (size_t i = 0; i < sums.size(); ++i) {
      int parity = 0;
      for (const int wire : basis.terms[i].term->wires) parity ^= bit(wire);
      sums[i] += parity ? -times : times;
    }
    for (size_t i = 0; basis.is_computational && i < query.readouts.size(); ++i) {
      const Readout& readout = query.readouts[i];
      if (!query.results[i]) continue;
      if (readout.kind == Kind::kProbabilities) {
        int64_t index = 0;
        for (const int wire : readout.wires) index = 2 * index + bit(wire);
        query.results[i][index] += static_cast<double>(times);
      } else if (readout.kind == Kind::kSamples) {
        const int64_t width = std::ssize(readout.wires);
        double* const row = query.results[i] + first_row * width;
        std::ranges::transform(readout.wires, row, bit);
        for (int64_t j = 1; j < times; ++j) std::copy_n(row, width, row + j * width);
      }
    }
  }
  for (size_t i = 0; i < sums.size(); ++i) {
    const Basis::Term& term = basis.terms[i];
    *term.result += query.values[term.term->slot] * static_cast<double>(sums[i]);
  }
}

void tally_constants(const Query& query) {
  const double shots = static_cast<double>(query.shots);
  for (size_t i = 0; i < query.readouts.size(); ++i) {
    const Readout& readout = query.readouts[i];
    double* const result = query.results[i];
    if (!result) continue;
    for (const PauliTerm& term : readout.terms) {
      if (term.wires.empty()) *result += shots * query.values[term.slot];
    }
    if (readout.kind == Kind::kMean) {
      for (int64_t j = 0; j < readout.size; ++j)
        result[j] += shots * query.values[readout.slot + j];
    } else if (readout.kind == Kind::kValueSamples) {
      for (int64_t row = query.first_row; row < query.first_row + query.shots; ++row) {
        std::copy_n(query.values + readout.slot, readout.size, result + row * readout.size);
      }
    }
  }
}

void estimate(const Query& query, const Register& reg, State state, Random random) {
  if (reg.wires > 0) {
    const auto [zero, one] = state.weights(0);
    if (!std::isfinite(zero + one) || zero + one <= 0) return poison(query, reg.wires);
  }
  tally_constants(query);
  const std::vector<Basis> bases = choose_bases(query, reg.wires);
  for (size_t i = 0; i < bases.size(); ++i) {
    // The stream of the computational basis does not depend on which other terms are wanted.
    const Random stream = random.fork(bases[i].is_computational ? 0 : i + 1);
    if (i + 1 == bases.size()) return sample_basis(query, bases[i], reg, state, stream);
    State copy = state;
    sample_basis(query, bases[i], reg, copy, stream);
  }
}

}  // namespace ketjit::runtime
