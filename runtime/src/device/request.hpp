// A circuit in the form that devices take, with the memory behind its pointers.
#pragma once

#include <deque>
#include <vector>

#include "engine/circuit.hpp"
#include "ketjit_device.h"

namespace ketjit::runtime {

// A branch from its start, with the values of its slots.
struct Program {
  std::vector<Operation> operations;
  std::vector<double> values;
};

struct WeightedWord {
  double coefficient;
  std::vector<int> wires, letters;
};

class Request {
 public:
  Request(Program program, int64_t shots, uint64_t seed);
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

  const std::vector<double>& add(KetjitReadoutKind kind, Storage& storage, double size);

  const Program program_;
  const int64_t shots_;
  const uint64_t seed_;
  std::vector<double> angles_;
  std::vector<KetjitGate> gates_;
  std::deque<Storage> storage_;
  std::vector<KetjitReadout> readouts_;
};

}  // namespace ketjit::runtime
