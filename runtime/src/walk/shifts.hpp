// Derivatives from runs with shifted parameters: the shift rule and central differences.
#pragma once

#include <array>
#include <vector>

#include "tape/circuit.hpp"
#include "tape/settings.hpp"
#include "tape/values.hpp"

namespace ketjit::runtime {

// A set of directions has the bits of a component, and this one for the gradient.
inline constexpr unsigned kGradientDirection = 4;

// One real number of one occurrence of a gate, with a derivative.
struct Knob {
  struct Source {
    int64_t slot;
    double sign;
  };

  size_t operation = 0;
  int64_t slot = 0;             // Its own, in `Shiftable::values`.
  std::vector<Source> sources;  // The circuit's slots whose sum it is.
  std::vector<ShiftTerm> rule;
  std::array<double, 4> tangents{};
  bool wanted = false;
};

// A run with one knob turned, which stands for the derivative along some directions.
struct ShiftedRun {
  unsigned directions;
  double shift, weight;
};

// A circuit in which every gate with a derivative has slots of its own.
class Shiftable {
 public:
  // Throws if a gate needs a derivative for which there is no rule.
  Shiftable(const Settings& settings, const Circuit& circuit, const Values& values);

  const std::vector<Operation>& operations() const { return operations_; }
  const std::vector<double>& values() const { return values_; }
  const std::vector<Knob>& knobs() const { return knobs_; }

  void shift(size_t knob, double amount, std::vector<double>& values) const;

 private:
  void add_angle(const Settings& settings, std::span<const Operation> terms, const Values& values);
  void add_entries(const Settings& settings, const Circuit& circuit, const Values& values);

  std::vector<Operation> operations_;
  std::vector<double> values_;
  std::vector<Knob> knobs_;
};

// The runs that take one or both of the open directions at this knob.
std::vector<ShiftedRun> shifted_runs(const Knob& knob, unsigned open);

// Adds to a channel's superoperator one that replaces any state with the fully mixed one.
void add_depolarisation(size_t wires, double* superoperator);

}  // namespace ketjit::runtime
