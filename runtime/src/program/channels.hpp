// Channels as superoperators, for whoever cannot use their names.
//
// A named channel's superoperator is the first of its forms, plus each strength times one of the
// others.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "program/operation.hpp"

namespace ketjit::runtime {

// The reals of a superoperator that are not zero. An index may come twice, and its values add.
struct FormEntry {
  int64_t index;
  double value;
};
using Form = std::vector<FormEntry>;

std::vector<Form> forms_of(const Operation& named_channel);

inline void add_form(const Form& form, double factor, double* superoperator) {
  for (const FormEntry& entry : form) superoperator[entry.index] += factor * entry.value;
}

// Adds to a superoperator one that replaces any state with the maximally mixed one.
void add_depolarisation(size_t wires, double* superoperator);

// Makes any channel a QubitChannel with its entries at this slot.
void make_anonymous(Operation& channel, int64_t slot);

// The superoperators of some operations' named channels, in further slots after their own.
class Expansion {
 public:
  struct Channel {
    // Adds the superoperator, or with `is_tangent` its change, given `strength(k)`.
    void fill(auto strength, bool is_tangent, double* superoperator) const {
      if (!is_tangent) add_form((*forms)[0], 1, superoperator);
      for (size_t k = 0; k < strengths.size(); ++k) {
        add_form((*forms)[k + 1], strength(k), superoperator);
      }
    }
    // The gradient of strength k, given that of the superoperator.
    double fold(size_t k, const double* gradient) const;

    std::vector<int64_t> strengths;
    std::shared_ptr<const std::vector<Form>> forms;
    int64_t slot, size;
  };

  static bool is_needed(std::span<const Operation> operations);

  Expansion() = default;
  // Points the named channels at their superoperators. Equal ones share theirs.
  Expansion(std::span<Operation> operations, int64_t slots);

  std::span<const Channel> channels() const { return channels_; }
  int64_t slots() const { return slots_; }
  int64_t all_slots() const { return all_slots_; }

  // These give all the slots from the operations' own.
  std::vector<double> extend(const double* values, bool is_tangent) const;
  std::vector<uint8_t> extend_marks(const uint8_t* wanted) const;
  // Adds the gradient of all the slots to that of their own.
  void fold(std::span<const double> extended, double* gradient) const;

 private:
  std::vector<Channel> channels_;
  int64_t slots_ = 0, all_slots_ = 0;
};

}  // namespace ketjit::runtime
