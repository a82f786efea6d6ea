#include "simulators/dense/engine/marginal.hpp"

#include <algorithm>

#include "simulators/dense/engine/backend.hpp"
#include "simulators/dense/engine/threads.hpp"

namespace ketjit {

constexpr size_t kPollEvery = 256;  // Blocks.

Marginal::Marginal(const Tangents& state, std::span<const int> wires)
    : state_(state), layout_(state.layout()) {
  const int count = layout_.reg.wires;
  for (size_t i = 0; i < wires.size(); ++i)
    images_[count - 1 - wires[i]] = bit(wires.size() - 1 - i);
  low_bits_ = std::min(count, kBits - std::countr_zero(unsigned(layout_.elements)));
  packs_ = bit(std::max(low_bits_ - layout_.lane_bits, 0));
  low_[0] = 0;
  for (int b = 0; b < low_bits_; ++b) {
    for (Mask x = 0; x < bit(b); ++x) low_[bit(b) + x] = low_[x] | images_[b];
  }
  for (bool kept : {false, true}) {
    summed_bits_ = high_bits_;
    for (int b = low_bits_; b < count; ++b) {
      if ((images_[b] != 0) == kept) high_[high_bits_++] = bit(b);
    }
  }
}

size_t Marginal::chunks() const {
  const bool threaded = double(packs_ << high_bits_) >= 2 * settings().threaded_work;
  return threaded ? std::min<size_t>(bit(high_bits_), kMaxChunks) : 1;
}

void Marginal::add(int bra, int ket, std::span<double* const> results) const {
  const int elements = layout_.elements;
  if (layout_.reg.mixed) {
    for (int e = 0; bra == 0 && e < elements; ++e) {
      for (Mask x = 0; results[e] && x < bit(layout_.reg.wires); ++x) {
        results[e][outcome(x)] += state_.amplitudes(ket, e).get(density_index(x, x)).real();
      }
    }
    return;
  }
  const auto deliver = [&](size_t block, const double* sums) {
    const Mask high = outcome(combine(high_, block));
    for (int e = 0; e < elements; ++e) {
      double* const result = results[e];
      for (Mask x = 0; result && x < bit(low_bits_); ++x)
        result[high | low_[x]] += sums[x * elements + e];
    }
  };
  // Blocks of the same outcomes are summed first. Chunks that share outcomes deliver in turn.
  const size_t count = chunks(), share = bit(high_bits_) / count, size = packs_ * layout_.width;
  const size_t run = std::min<size_t>(share, bit(summed_bits_));
  const bool apart = run == bit(summed_bits_);
  const Buffer kept(apart ? 0 : count * size * sizeof(double));
  parallel_for(count, true, [&](size_t chunk) {
    double own[1 << kBits];
    double* sums = apart ? own : kept.doubles() + chunk * size;
    for (size_t block = chunk * share; block < (chunk + 1) * share; ++block) {
      if (block % kPollEvery == kPollEvery - 1) poll();
      if (block % run == 0) std::fill_n(sums, size, 0.0);
      const size_t offset = (combine(high_, block) >> layout_.lane_bits) * layout_.pack_bytes;
      layout_.backend->products(state_.data()[bra] + offset, state_.data()[ket] + offset, packs_,
                                sums);
      if (apart && block % run == run - 1) deliver(block, sums);
    }
  });
  for (size_t chunk = 0; !apart && chunk < count; ++chunk) {
    deliver(chunk * share, kept.doubles() + chunk * size);
  }
}

void Marginal::pull(std::span<const double* const> cotangents, int source, Tangents& costate,
                    int component) const {
  const int elements = layout_.elements;
  if (layout_.reg.mixed) {
    for (int e = 0; source == 0 && e < elements; ++e) {
      for (Mask x = 0; x < bit(layout_.reg.wires); ++x) {
        costate.amplitudes(component, e).add(density_index(x, x), cotangents[e][outcome(x)]);
      }
    }
    return;
  }
  const size_t count = chunks(), share = bit(high_bits_) / count;
  parallel_for(count, true, [&](size_t chunk) {
    double weights[1 << kBits];
    std::fill_n(weights, layout_.width, 0.0);
    for (size_t block = chunk * share; block < (chunk + 1) * share; ++block) {
      if (block % kPollEvery == kPollEvery - 1) poll();
      const Mask first = combine(high_, block), high = outcome(first);
      const bool changed = block == chunk * share || block % bit(summed_bits_) == 0;
      for (int e = 0; changed && e < elements; ++e) {
        for (Mask x = 0; x < bit(low_bits_); ++x)
          weights[x * elements + e] = 2 * cotangents[e][high | low_[x]];
      }
      const size_t offset = (first >> layout_.lane_bits) * layout_.pack_bytes;
      layout_.backend->add_scaled(weights, layout_.width, state_.data()[source] + offset, packs_,
                                  costate.data()[component] + offset);
    }
  });
}

}  // namespace ketjit
