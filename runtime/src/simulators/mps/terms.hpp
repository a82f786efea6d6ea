// One operation as a sum of words, whose coefficients follow from the parameters.
#pragma once

#include "program/stretch.hpp"
#include "simulators/mps/words.hpp"

namespace ketjit::runtime::mps {

// The values of the slots, and what a gradient needs beside them.
struct Numbers {
  const double* values = nullptr;
  const uint8_t* wanted = nullptr;
  const double* direction = nullptr;  // If there is to be a tangent.
  double* gradient = nullptr;
  Tape* tape = nullptr;
};

// A gate is the identity, plus the projector of its controls times what it changes.
class Terms {
 public:
  explicit Terms(const Operation& operation);

  const Words& words() const { return words_; }
  bool is_surely_unitary() const {
    return kind_ == GateKind::kFixed ? info_ != nullptr : has_angle(kind_);
  }
  bool is_wanted(const Numbers& numbers) const;
  // This must outlive the tape.
  Tensor coefficients(const Numbers& numbers) const;

 private:
  void add_entries(const Operation& operation);
  void close_word(const Operation& operation, Complex constant, int64_t place);
  // The part of the coefficients that depends on the angle, or its derivative for the slot.
  Matrix of_angle(double value, bool derivative) const;
  Matrix of_entries(const double* values) const;

  const GateInfo* info_;  // Null for a projection.
  GateKind kind_;
  int64_t slot_, reals_;
  double scale_;
  bool inverted_;
  Words words_;
  std::vector<Complex> constants_;
  std::vector<int64_t> places_;  // For each word, the entry of the gate that it takes, or -1.
};

}  // namespace ketjit::runtime::mps
