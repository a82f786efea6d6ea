#include "simulators/dense/engine/evolution/generator.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

#include "program/gates.hpp"
#include "simulators/dense/engine/backend.hpp"
#include "simulators/dense/engine/planner/planner.hpp"
#include "simulators/dense/engine/readouts.hpp"
#include "simulators/dense/engine/threads.hpp"

namespace ketjit {
namespace {

constexpr size_t kMostChunks = 16;

}  // namespace

Generator::Generator(const Register& reg, const Operation& operation, Side side)
    : words(operation.digits.size() / operation.wires.size()),
      polynomials(gate_table()[operation.gate].polynomials) {
  // Each bit of the index is a wire of this register.
  const Register flat{index_bits(reg), false, reg.single};
  std::vector<PauliTerm> list(words);
  const int* letter = operation.digits.data();
  for (size_t word = 0; word < words; ++word) {
    list[word].slot = word;
    for (const int wire : operation.wires) {
      if (*letter++ == 0) continue;
      list[word].wires.push_back(flat.wires - 1 - std::countr_zero(wire_bit(reg, wire, side)));
      list[word].letters.push_back(letter[-1]);
    }
  }
  terms = group_terms(Layout(flat, false), list);
  // A group is a real table times 1 or i, so the factor -i swaps the two.
  for (TermGroup& group : terms.groups) {
    group.imaginary = !group.imaginary;
    for (uint32_t t = 0; t < group.terms; ++t) {
      terms.terms[group.first_term + t].negative ^= group.imaginary && side == Side::kRow;
    }
  }
}

Flow::Flow(const Generator& generator, const Tangents& like)
    : generator_(generator),
      layout_(like.layout()),
      backend_(*layout_.backend),
      count_(like.count()),
      bits_(std::min(layout_.pack_bits, kBlockBits)),
      blocks_(bit(layout_.pack_bits - bits_)),
      chunks_(std::min(blocks_, kMostChunks)),
      table_bytes_(generator.terms.vectors * layout_.pack_bytes / 2),
      tables_(count_ * table_bytes_),
      scaled_(generator.words) {}

// Calls work(chunk, block, offset in bytes). It costs about so many sweeps of the state.
template <typename Work>
void Flow::for_each_block(size_t sweeps, const Work& work) const {
  const bool threaded =
      double(sweeps) * double(bit(layout_.pack_bits)) * count_ >= 4 * settings().threaded_work;
  parallel_for(chunks_, threaded, [&](size_t chunk) {
    for (size_t b = chunk * blocks_ / chunks_; b < (chunk + 1) * blocks_ / chunks_; ++b) {
      poll();
      work(chunk, Block{b << bits_, bits_}, (b << bits_) * layout_.pack_bytes);
    }
  });
}

WordNumbers Flow::zeros() const {
  WordNumbers numbers;
  for (int c = 0; c < count_; ++c) numbers[c].resize(generator_.words);
  return numbers;
}

void Flow::bind(const WordNumbers& coefficients, double factor) {
  bound_ = 0;
  for (int c = 0; c < count_; ++c) {
    if (std::ranges::all_of(coefficients[c], std::logical_not{})) continue;
    std::ranges::transform(coefficients[c], scaled_.begin(), [&](double x) { return factor * x; });
    const double* const values = scaled_.data();
    backend_.bind_terms(generator_.terms, &values, false, tables_.data() + c * table_bytes_);
    bound_ |= 1 << c;
  }
}

void Flow::add_scaled(double weight, const std::byte* from, std::byte* to) const {
  std::array<double, kMaxLanes> weights;
  weights.fill(weight);
  backend_.add_scaled(weights.data(), 0, from, bit(bits_), to);
}

void Flow::add_scaled(double weight, const Tangents& from, Tangents& to) const {
  for_each_block(1, [&](size_t, Block, size_t offset) {
    for (int c = 0; c < count_; ++c) {
      add_scaled(weight, from.data()[c] + offset, to.data()[c] + offset);
    }
  });
}

void Flow::add_product(const Tangents& from, Tangents& to, Share share) const {
  for_each_block(generator_.terms.groups.size() + 1, [&](size_t, Block block, size_t offset) {
    for (int c = 0; c < count_; ++c) {
      std::byte* const out = to.data()[c] + offset;
      for_each_split(c, [&](int a, int b) {
        if (!(bound_ >> a & 1)) return;
        backend_.add_terms(generator_.terms, tables_.data() + a * table_bytes_, block,
                           from.data()[b], out);
      });
      if (!share.sum) continue;
      add_scaled(share.from, from.data()[c] + offset, share.sum->data()[c] + offset);
      add_scaled(share.to, out, share.sum->data()[c] + offset);
    }
  });
}

void Flow::add_overlaps(const Tangents& bra, const Tangents& ket, double weight,
                        WordNumbers& sums) {
  const Observable& terms = generator_.terms;
  const size_t width = layout_.width, size = terms.vectors * width;
  for (int c = 0; c < count_; ++c) {
    totals_.assign(chunks_ * size, 0);
    for_each_block(terms.groups.size(), [&](size_t chunk, Block block, size_t) {
      std::byte* const tables = scratch(table_bytes_);
      std::memset(tables, 0, table_bytes_);
      for (const TermGroup& group : terms.groups) {
        for_each_split(c, [&](int a, int b) {
          backend_.overlap_terms(group, block, bra.data()[a], ket.data()[b],
                                 tables + group.table * layout_.pack_bytes / 2);
        });
      }
      backend_.flush(tables, terms.vectors, &totals_[chunk * size]);
    });
    for (size_t chunk = 1; chunk < chunks_; ++chunk) {
      for (size_t i = 0; i < size; ++i) totals_[i] += totals_[chunk * size + i];
    }
    for (const TermGroup& group : terms.groups) {
      add_term_overlaps(
          terms, group, width, &totals_[group.table * width],
          [&](size_t t, size_t, double value) { sums[c][terms.terms[t].slot] += weight * value; });
    }
  }
}

std::array<double, kMaxComponents> Flow::norms(const Tangents& state) const {
  std::array<double, kMaxComponents> found{};
  for (int c = 0; c < count_; ++c) {
    std::array<std::array<double, kMaxLanes>, kMostChunks> sums{};
    for_each_block(1, [&](size_t chunk, Block, size_t offset) {
      const std::byte* const data = state.data()[c] + offset;
      backend_.dot(data, data, bit(bits_), sums[chunk].data());
    });
    for (const auto& lanes : sums) {
      for (const double sum : lanes) found[c] += sum;
    }
    found[c] = std::sqrt(found[c]);
  }
  return found;
}

}  // namespace ketjit
