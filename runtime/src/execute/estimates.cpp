#include "execute/estimates.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "execute/bases.hpp"
#include "support/interrupt.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

using Kind = Readout::Kind;

void poison(const Query& query, int wires, const Rounds& rounds) {
  for (size_t i = 0; i < query.readouts.size(); ++i) {
    const Kind kind = query.readouts[i].kind;
    if (!query.results[i] || (!rounds.is_first() && kind != Kind::kExpectation)) continue;
    const int64_t width = width_of(query.readouts[i], wires);
    if (kind == Kind::kSamples || kind == Kind::kValueSamples) {
      std::fill_n(query.results[i] + query.first_row * width, query.shots * width, NAN);
    } else {
      std::fill_n(query.results[i], width, NAN);
    }
  }
}

// The gates after which measuring Z measures these letters.
std::vector<Operation> rotation_for(const std::vector<int>& letters) {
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

// Adds shots in a basis to the results.
void tally(const Query& query, Basis& basis, const BitRows& shots) {
  std::vector<size_t> positions(basis.letters.size());
  for (size_t i = 0; i < shots.wires.size(); ++i) positions[shots.wires[i]] = i;
  std::vector<int64_t> sums(basis.terms.size());
  // Simulated shots come sorted, so equal ones are handled together.
  for (size_t start = 0, end = 1, count = shots.size(); start < count; start = end++) {
    const std::span<const uint64_t> shot = shots.row(start);
    while (shots.repeats.empty() && end < count && std::ranges::equal(shot, shots.row(end))) ++end;
    if (start % 4096 == 4095) check_interrupt();
    const int64_t times = shots.repeats.empty() ? end - start : shots.repeats[start];
    const int64_t first_row = query.first_row + basis.shots_taken;
    basis.shots_taken += times;
    const auto bit = [&](int wire) { return BitRows::get(shot, positions[wire]); };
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

}  // namespace

void tally_constants(const Query& query, double discarded_weight) {
  const double shots = static_cast<double>(query.shots);
  for (size_t i = 0; i < query.readouts.size(); ++i) {
    const Readout& readout = query.readouts[i];
    double* const result = query.results[i];
    if (!result) continue;
    for (const PauliTerm& term : readout.terms) {
      if (term.wires.empty()) *result += shots * query.values[term.slot];
    }
    if (readout.is_discarded_weight) *result += shots * discarded_weight;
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

void estimate(const Query& query, int wires, Simulator& simulator,
              std::shared_ptr<SimulatedState> state, Random random, const Rounds& rounds) {
  if (!state->can_be_sampled()) return poison(query, wires, rounds);
  if (rounds.is_first()) tally_constants(query, state->discarded_weight());
  // The shots may come later.
  const auto kept =
      std::make_shared<std::pair<Query, std::vector<Basis>>>(query, choose_bases(query, wires));
  std::vector<Basis>& bases = kept->second;
  std::vector<std::pair<size_t, int64_t>> taken;  // Bases, with their shots.
  for (size_t i = 0; i < bases.size(); ++i) {
    if (bases[i].is_computational) {
      if (rounds.is_first()) taken.emplace_back(i, query.shots);
    } else if (const std::optional<size_t> share = rounds.share_of(i)) {
      const int64_t shots = query.shares.empty() ? query.shots : query.shares[*share];
      if (shots > 0) taken.emplace_back(i, shots);
    }
  }
  if (taken.size() > 1) require_memory(simulator.bytes(0, false), "Measuring in several bases");
  for (const std::pair<size_t, int64_t>& one : taken) {
    const size_t i = one.first;
    const Basis& basis = bases[i];
    const std::shared_ptr<SimulatedState> turned = one != taken.back() ? state->copy() : state;
    if (const std::vector<Operation> rotation = rotation_for(basis.letters); !rotation.empty()) {
      turned->apply(*simulator.prepare({.operations = rotation}), {});
    }
    // The stream of the computational basis does not depend on which other terms are wanted.
    const Draw draw{lettered(basis.letters), steady_wires(query, basis), one.second,
                    random.fork(basis.is_computational ? 0 : i + 1)};
    turned->sample(draw,
                   [kept, i](const BitRows& shots) { tally(kept->first, kept->second[i], shots); });
  }
}

}  // namespace ketjit::runtime
