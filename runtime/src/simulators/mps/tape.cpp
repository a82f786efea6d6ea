#include "simulators/mps/tape.hpp"

#include <utility>

#include "support/interrupt.hpp"

namespace ketjit::runtime::mps {
namespace {

constexpr double kBytesOfAStep = 400;

Node node_after(Node first, Node second, const Matrix& value) {
  Tape* const tape = first ? first.tape : second.tape;
  return tape ? tape->add_node(value) : Node();
}

// What `add_mixed` makes of the mixer.
enum class Part { kAll, kTangent, kAdjoint };

void add_mixed(Matrix& sum, const Matrix& tensor, int64_t inner, const Mixer& mixer,
               const Matrix& coefficients, Part part) {
  const bool back = part == Part::kAdjoint;
  const int64_t ins = back ? mixer.outs : mixer.ins, outs = back ? mixer.ins : mixer.outs;
  const int64_t outer = tensor.size() / (inner * ins);
  if (!sum) sum = Matrix::zeros(inner, outs * outer);
  for (const Mixer::Entry& entry : mixer.entries) {
    if (entry.term < 0 && part == Part::kTangent) continue;
    Complex factor = entry.term < 0 ? entry.factor : times(entry.factor, coefficients(entry.term));
    if (factor == Complex()) continue;
    if (back) factor = std::conj(factor);
    const Complex* from = tensor.data.get() + inner * (back ? entry.out : entry.in);
    Complex* to = sum.data.get() + inner * (back ? entry.in : entry.out);
    for (int64_t j = 0; j < outer; ++j, from += inner * ins, to += inner * outs) {
      if (factor.imag() == 0) {
        for (int64_t i = 0; i < inner; ++i) to[i] += factor.real() * from[i];
      } else {
        for (int64_t i = 0; i < inner; ++i) to[i] += times(factor, from[i]);
      }
    }
  }
}

void add_to_coefficients(const Matrix& sum, const Matrix& tensor, int64_t inner, const Mixer& mixer,
                         const Matrix& cotangent) {
  const int64_t outer = tensor.size() / (inner * mixer.ins);
  for (const Mixer::Entry& entry : mixer.entries) {
    if (entry.term < 0) continue;
    const Complex* from = tensor.data.get() + inner * entry.in;
    const Complex* to = cotangent.data.get() + inner * entry.out;
    Complex total;
    for (int64_t j = 0; j < outer; ++j, from += inner * mixer.ins, to += inner * mixer.outs) {
      for (int64_t i = 0; i < inner; ++i) total += times(std::conj(from[i]), to[i]);
    }
    sum(entry.term) += times(std::conj(entry.factor), total);
  }
}

}  // namespace

Matrix& Node::cotangent() const { return tape->cotangents_[number]; }

void Node::add(const Matrix& more) const {
  if (!tape || !more) return;
  if (cotangent()) return cotangent().add(more);
  cotangent() = more;
}

Matrix Node::take(int64_t rows) const { return std::exchange(cotangent(), {}).with_rows(rows); }

Node Tape::add_node(const Matrix& value) {
  bytes_ += kBytesOfAStep + sizeof(Complex) * static_cast<double>(value.size());
  cotangents_.emplace_back();
  return {this, cotangents_.size() - 1};
}

void Tape::pull() {
  for (; !steps_.empty(); steps_.pop_back()) {
    check_interrupt();
    steps_.back()();
  }
}

Tensor product(const Tensor& a, const Tensor& b, Dagger dagger) {
  Tensor result{product(a.value, b.value, dagger)};
  if (a.tangent) add_product(result.tangent, a.tangent, b.value, dagger);
  if (b.tangent) add_product(result.tangent, a.value, b.tangent, dagger);
  result.node = node_after(a.node, b.node, result.value);
  if (!result.node) return result;
  result.node.tape->on_the_way_back([first = a.node, second = b.node, dagger, node = result.node,
                                     left = b.node ? a.value : Matrix(),
                                     right = a.node ? b.value : Matrix(),
                                     rows = result.value.rows] {
    const Matrix cotangent = node.take(rows);
    if (!cotangent) return;
    const bool plain = dagger == Dagger::kNone;
    if (first) {
      add_product(first.cotangent(), plain ? cotangent : right, plain ? right : cotangent,
                  Dagger::kSecond);
    }
    if (second) {
      add_product(second.cotangent(), left, cotangent, plain ? Dagger::kFirst : Dagger::kNone);
    }
  });
  return result;
}

Tensor transposed(const Tensor& tensor) {
  Tensor result{tensor.value.transposed(), tensor.tangent.transposed()};
  result.node = node_after(tensor.node, {}, result.value);
  if (!result.node) return result;
  result.node.tape->on_the_way_back(
      [source = tensor.node, node = result.node, rows = result.value.rows] {
        source.add(node.take(rows).transposed());
      });
  return result;
}

Tensor mix(const Tensor& tensor, int64_t inner, const Mixer& mixer, const Tensor& coefficients) {
  Tensor result;
  add_mixed(result.value, tensor.value, inner, mixer, coefficients.value, Part::kAll);
  if (tensor.tangent) {
    add_mixed(result.tangent, tensor.tangent, inner, mixer, coefficients.value, Part::kAll);
  }
  if (coefficients.tangent) {
    add_mixed(result.tangent, tensor.value, inner, mixer, coefficients.tangent, Part::kTangent);
  }
  result.node = node_after(tensor.node, coefficients.node, result.value);
  if (!result.node) return result;
  result.node.tape->on_the_way_back([source = tensor.node, terms = coefficients.node, inner, &mixer,
                                     value = coefficients.node ? tensor.value : Matrix(),
                                     numbers = coefficients.value, node = result.node] {
    const Matrix cotangent = node.take(inner);
    if (!cotangent) return;
    if (source) add_mixed(source.cotangent(), cotangent, inner, mixer, numbers, Part::kAdjoint);
    if (!terms) return;
    if (!terms.cotangent()) terms.cotangent() = Matrix::zeros(numbers.size(), 1);
    add_to_coefficients(terms.cotangent(), value, inner, mixer, cotangent);
  });
  return result;
}

}  // namespace ketjit::runtime::mps
