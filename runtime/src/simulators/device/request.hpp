// A circuit in the form that devices take, with the memory behind its pointers.
#pragma once

#include <deque>
#include <vector>

#include "ketjit_device.h"
#include "program/stretch.hpp"

namespace ketjit::runtime {

// A branch from its start, with the values of its slots.
struct FlatCircuit {
  // The operations name the slots of these values.
  void append(std::span<const Operation> more, std::span<const double> their_values) {
    append_moved(more, std::ssize(values), operations);
    values.insert(values.end(), their_values.begin(), their_values.end());
  }

  std::vector<Operation> operations;
  std::vector<double> values;
  // One for each projection. Only a device that sees is given any.
  std::vector<std::shared_ptr<const Measurement>> measurements;
};

struct WeightedWord {
  double coefficient;
  std::vector<int> wires, letters;
};

class Request {
 public:
  Request(FlatCircuit circuit, int64_t shots, uint64_t seed);
  Request(const Request&) = delete;

  // Adds a readout. Its result is in the vector once the device has run.
  const std::vector<double>& read(KetjitReadoutKind kind, std::vector<int> wires);
  const std::vector<double>& expect(std::vector<WeightedWord> words);

  KetjitCircuit circuit() const;

 private:
  struct Storage {
    std::vector<int> wires;
    std::vector<WeightedWord> words;
    std::vector<KetjitTerm> terms;
    std::vector<double> result;
  };

  KetjitGate measured(const Operation& projection);
  const std::vector<double>& add(KetjitReadoutKind kind, Storage& storage, double size);

  const FlatCircuit circuit_;
  const int64_t shots_;
  const uint64_t seed_;
  std::vector<double> numbers_;  // Angles and strengths.
  std::vector<std::array<int32_t, 3>> outcomes_;
  std::vector<KetjitGate> gates_;
  std::deque<Storage> storage_;
  std::vector<KetjitReadout> readouts_;
};

}  // namespace ketjit::runtime
