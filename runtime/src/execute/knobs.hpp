// The parameters that shifted runs turn, and their rules: the shift rule or central differences.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "program/channels.hpp"
#include "program/setup.hpp"
#include "program/stretch.hpp"
#include "program/values.hpp"

namespace ketjit::runtime {

// A set of directions has the bits of a component, and this one for the gradient.
inline constexpr unsigned kGradientDirection = 4;

// One real number of one occurrence of a gate, with a derivative.
struct Knob {
  struct Source {
    int64_t slot;
    double scale;
  };

  size_t operation = 0;
  int64_t slot = 0;             // Its own, in `Shiftable::values`.
  std::vector<Source> sources;  // The stretch's slots whose scaled sum it is.
  std::optional<Form> form;     // For a strength: how the slots from its own on change with it.
  std::vector<ShiftTerm> rule;
  std::array<double, 4> tangents{};
  bool wanted = false;
};

// A run with one knob turned, which stands for the derivative along some directions.
struct ShiftedRun {
  unsigned directions;
  double shift, weight;
};

// A stretch in which every gate with a derivative has slots of its own.
class Shiftable {
 public:
  // Throws if a gate needs a derivative for which there is no rule.
  Shiftable(const Setup& setup, const Stretch& stretch, const Values& values);

  const std::vector<Operation>& operations() const { return operations_; }
  const std::vector<double>& values() const { return values_; }
  const std::vector<Knob>& knobs() const { return knobs_; }

  void shift(size_t knob, double amount, std::vector<double>& values) const;

 private:
  void add_angle(const Setup& setup, std::span<const Operation> terms, const Values& values);
  void add_entries(const Setup& setup, const Values& values);
  void add_strengths(const Setup& setup, const Values& values);
  Knob& add_knob(const Setup& setup, const Values& values, int64_t source, int64_t slot);

  std::vector<Operation> operations_;
  std::vector<double> values_;
  std::vector<Knob> knobs_;
};

// The runs that take one or both of the open directions at this knob.
std::vector<ShiftedRun> shifted_runs(const Knob& knob, unsigned open);

}  // namespace ketjit::runtime
