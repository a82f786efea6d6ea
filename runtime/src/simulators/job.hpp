// The numbers of a whole batch, as XLA's buffers hold them.
#pragma once

#include <cstdint>
#include <vector>

namespace ketjit {

// Rows of doubles, one for each element of a batch. A stride of 0 shares one row: an output is then
// summed over the batch. Null data is zero as an input, and not wanted as an output.
template <typename T>
struct Rows {
  T* data = nullptr;
  int64_t stride = 0;
};

// A stretch of consecutive slots. A job's banks are all its slots, in order.
struct Bank {
  int64_t size = 0;
  Rows<const double> values;
  Rows<double> gradient;
};

// Whole runs of one plan without directions: the fast path for values and gradients.
struct Job {
  int64_t batch = 1;
  std::vector<Bank> banks;
  std::vector<Rows<double>> results;           // One for each readout.
  std::vector<Rows<const double>> cotangents;  // One for each readout, or none for no gradient.
};

}  // namespace ketjit
