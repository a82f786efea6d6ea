// What a call asks for, and the numbers that it brings.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "contract.hpp"

namespace ketjit::runtime {

// The attributes of ketjit_execute and ketjit_open.
struct Setup {
  int wires = 0;
  std::vector<int64_t> labels;
  int simulator = 0;
  std::vector<int64_t> options;  // The simulator gives them their meaning, and checks them.
  bool single = false;
  int64_t device = 0;
  int64_t shots = 0;
  bool one_branch = false;
  Method method = Method::kAdjoint;
  double step = 0;
  int order = 0;
  bool pull = false;
  std::string site;    // Of the QNode, where a message may need it.
  std::string advice;  // For a state that does not fit.

  const Declaration& declaration() const { return kDeclarations[simulator]; }
  bool has(Feature feature) const { return declaration().has(feature); }

  int components() const { return 1 << order; }
  bool differentiates() const { return order > 0 || pull; }
  // Whether derivatives come from runs with shifted parameters.
  bool shifts() const { return differentiates() && method != Method::kAdjoint; }
  // Whether outcomes are drawn, and not all followed.
  bool draws() const { return shots > 0 || one_branch; }
};

// One row of a bank.
struct BankRow {
  int64_t size = 0;
  bool is_real = true;
  bool wanted = false;  // Whether its gradient is.
  const int64_t* integers = nullptr;
  std::array<const double*, 4> reals{};  // By component. A null one is zero.

  int64_t real_count() const { return is_real ? size : 0; }
};

}  // namespace ketjit::runtime
