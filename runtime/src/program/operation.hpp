// What the simulators run: a straight list of linear operations, and readouts of the final state.
//
// These types hold structure only. Every real number is named by its slot in a flat array of
// parameters, so that one plan serves all values. Several operations may share a slot, and their
// gradients add up. Wire 0 is the highest bit of an index. Whoever builds them has checked them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace ketjit {

// The values of all slots. Component c is their derivative along the directions whose bits are set
// in c; there are 2^order components, and a null one is zero.
struct Parameters {
  int order = 0;
  std::array<const double*, 4> components{};
};

struct Operation {
  // In place of a gate: the unnormalised projection of wires[0] on the bit digits[0].
  static constexpr int kProject = -1;

  int gate = 0;  // A row of the gate table (gates.hpp). BasisState arrives as PauliX gates.
  bool inverted = false;  // The conjugate transpose.
  bool merged = false;    // The same rotation as the operation before it: their angles add.
  std::vector<int> wires;
  // Pauli letters, one for each wire: 0 to 3 for I, X, Y, Z. An evolution has its words in turn.
  std::vector<int> digits;
  std::vector<int> controls;
  std::vector<int> control_values;
  int64_t slot = 0;                  // The angle, or the first real of the complex entries.
  double scale = 1;                  // The angle is the slot times this.
  std::vector<int64_t> strengths{};  // A named channel reads these slots in place of entries.
  bool operator==(const Operation&) const = default;
};

struct PauliTerm {
  int64_t slot = 0;  // The coefficient.
  std::vector<int> wires;
  std::vector<int> letters;  // 1 to 3.
  bool operator==(const PauliTerm&) const = default;
};

// The simulators see no samples. Integers arrive as kMean or kValueSamples.
struct Readout {
  enum class Kind {
    kExpectation,
    kSparse,
    kProbabilities,
    kDensity,
    kState,
    kMean,
    kSamples,
    kValueSamples
  };

  Kind kind = Kind::kExpectation;
  std::vector<int> wires;
  std::vector<PauliTerm> terms;
  std::vector<int32_t> rows, columns;  // kSparse. Its entries have no derivative.
  int64_t slot = 0;                    // kSparse, kMean and kValueSamples.
  int64_t size = 0;                    // kMean and kValueSamples.
  int64_t later = 0;  // How many of the operations come after it. Only with EARLY_READOUTS.
  bool is_discarded_weight = false;  // A kMean, to which a simulator that truncates adds that.
  bool operator==(const Readout&) const = default;
};

// The values of `later` at which a run stops for readouts, in the order of time. The last is 0.
inline std::vector<int64_t> pauses_of(std::span<const Readout> readouts) {
  std::vector<int64_t> pauses{0};
  for (const Readout& readout : readouts) pauses.push_back(readout.later);
  std::sort(pauses.begin(), pauses.end(), std::greater{});
  pauses.erase(std::unique(pauses.begin(), pauses.end()), pauses.end());
  return pauses;
}

}  // namespace ketjit
