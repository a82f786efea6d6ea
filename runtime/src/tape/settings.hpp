// What a call asks for, and the numbers that it brings.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "engine/circuit.hpp"

namespace ketjit::runtime {

enum class Method { kAdjoint, kShift, kDifference };

// The attributes of ketjit_execute and ketjit_open.
struct Settings {
  Register reg;
  std::vector<int64_t> labels;
  int64_t device = 0;
  int64_t shots = 0;
  bool one_branch = false;
  Method method = Method::kAdjoint;
  double step = 0;
  int order = 0;
  bool pull = false;

  int components() const { return 1 << order; }
  bool differentiates() const { return order > 0 || pull; }
  // Whether derivatives come from runs with shifted parameters.
  bool shifts() const { return differentiates() && method != Method::kAdjoint; }
  bool is_exact_simulation() const { return device == 0 && shots == 0; }
};

// One row of a bank.
struct BankRow {
  int64_t size = 0;
  bool is_real = true;
  bool wanted = false;  // Whether its gradient is.
  const int64_t* integers = nullptr;
  std::array<const double*, 4> reals{};  // By component. A null one is zero.
};

// An instruction table with what it refers to.
struct Table {
  std::span<const int32_t> words;
  std::span<const BankRow> banks;
  std::string_view sites;
};

}  // namespace ketjit::runtime
