// Tensors with derivatives: an optional tangent, and an optional tape for the way back.
//
// The cotangent X' of X is such that the loss changes by the real part of <X', dX>.
#pragma once

#include <functional>

#include "simulators/mps/matrix.hpp"

namespace ketjit::runtime::mps {

class Tape;

// Where the cotangent of a tensor gathers, if it has a tape.
struct Node {
  explicit operator bool() const { return tape != nullptr; }
  // It has no entries until something is added, and any shape of the right size.
  Matrix& cotangent() const;
  void add(const Matrix& more) const;  // Nothing else may use `more` afterwards.
  Matrix take(int64_t rows) const;

  Tape* tape = nullptr;
  size_t number = 0;
};

struct Tensor {
  Tensor with_rows(int64_t rows) const {
    return {value.with_rows(rows), tangent.with_rows(rows), node};
  }

  Matrix value;
  Matrix tangent{};  // Without entries it is zero.
  Node node{};
};

class Tape {
 public:
  Tape() = default;
  Tape(const Tape&) = delete;

  Node add_node(const Matrix& value);
  void on_the_way_back(std::function<void()> step) { steps_.push_back(std::move(step)); }
  // Runs the steps in reverse, and frees each.
  void pull();
  // About what the steps hold.
  double bytes() const { return bytes_; }

 private:
  friend Node;

  std::vector<Matrix> cotangents_;
  std::vector<std::function<void()>> steps_;
  double bytes_ = 0;
};

// The second factor has no dagger.
Tensor product(const Tensor& a, const Tensor& b, Dagger dagger = Dagger::kNone);
Tensor transposed(const Tensor& tensor);

// A sparse matrix, whose entries are linear in some coefficients.
struct Mixer {
  struct Entry {
    int32_t out, in;
    int32_t term;  // The coefficient by which the factor is multiplied, or -1 for none.
    Complex factor;
  };

  int64_t outs = 0, ins = 0;
  std::vector<Entry> entries{};
};

// Applies it to the middle index of the tensor [inner, ins, any]. The result has `inner` rows. The
// mixer must outlive the tape.
Tensor mix(const Tensor& tensor, int64_t inner, const Mixer& mixer, const Tensor& coefficients);

}  // namespace ketjit::runtime::mps
