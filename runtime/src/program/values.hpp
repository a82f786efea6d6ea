// The numbers of a circuit, by slot.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "program/setup.hpp"
#include "program/stretch.hpp"

namespace ketjit::runtime {

class Values {
 public:
  explicit Values(int order) : order_(order) {}

  void append(std::span<const BankRow> banks);
  void append(const BankRow& bank, int64_t offset, int64_t size);
  void append(const Values& other);
  void append_constants(std::span<const double> numbers);
  void reserve(int64_t size);
  void clear() { *this = Values(order_); }

  int64_t size() const { return std::ssize(wanted_); }
  const std::vector<double>& component(int c) const { return components_[c]; }
  const std::vector<uint8_t>& wanted() const { return wanted_; }
  Parameters parameters() const;

  // Whether any of these slots has a tangent or a wanted gradient.
  bool varies(int64_t slot, int64_t count) const;

 private:
  int order_;
  std::array<std::vector<double>, 4> components_;
  std::vector<uint8_t> wanted_;
};

bool has_checked_values(const Stretch::Entries& entries);

// Throws if a state is not normalised, an evolution is too long, or a sparse observable would need
// a derivative.
void check_values(const Stretch& stretch, const Values& values);

}  // namespace ketjit::runtime
