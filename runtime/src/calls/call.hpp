// The operands, results and attributes of one call, checked, and free of XLA's types.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "program/setup.hpp"

struct XLA_FFI_CallFrame;

namespace ketjit::runtime {

enum class Type { kInt32, kInt64, kReal, kSingle, kOther };

struct CallBuffer {
  Type type = Type::kOther;
  void* data = nullptr;
  int64_t size = 0;  // Of all rows together.
  int64_t rows = 1;  // A buffer with fewer than two axes is one row.
  int64_t row_size = 0;

  template <typename T>
  std::span<T> row(int64_t index) const {
    if (size == 0) return {};
    return {static_cast<T*>(data) + (rows > 1 ? index * row_size : 0), size_t(row_size)};
  }
  template <typename T>
  std::span<T> all() const {
    return {static_cast<T*>(data), size_t(size)};
  }
};

class Call {
 public:
  explicit Call(const XLA_FFI_CallFrame* frame) : frame_(frame) {}

  int64_t operands() const;
  int64_t results() const;
  CallBuffer operand(int64_t index) const;
  CallBuffer result(int64_t index) const;
  // These check the type, unless the buffer has no elements.
  CallBuffer operand(int64_t index, Type type) const;
  CallBuffer result(int64_t index, Type type) const;
  int64_t scalar_operand(int64_t index) const;
  int64_t& scalar_result(int64_t index) const;

  int64_t integer(std::string_view name, int64_t low = INT64_MIN, int64_t high = INT64_MAX) const;
  double real(std::string_view name) const;
  // These two are empty if the call lacks them.
  std::string_view text(std::string_view name) const;
  std::span<const int64_t> integers(std::string_view name) const;

  Setup setup() const;

  // What tells one run of a compiled program, on one of JAX's devices, from the others.
  struct Run {
    int64_t id = 0, device = 0;
    auto operator<=>(const Run&) const = default;
  };
  Run run() const;

 private:
  const void* attribute(std::string_view name, int type) const;

  const XLA_FFI_CallFrame* frame_;
};

// The banks of every component, which follow one another among a call's operands.
class Banks {
 public:
  Banks(const Call& call, int64_t first_operand, int order);

  int64_t count() const { return count_; }
  int64_t end_operand() const { return end_operand_; }
  const CallBuffer& values(int64_t bank) const { return buffers_[bank]; }
  std::span<const CallBuffer> buffers() const { return buffers_; }

  // One element of the batch. No gradient is wanted yet.
  std::vector<BankRow> row(int64_t index) const;

 private:
  int64_t count_, end_operand_;
  int components_;
  std::vector<CallBuffer> buffers_;
};

}  // namespace ketjit::runtime
