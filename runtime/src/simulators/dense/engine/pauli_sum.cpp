// The expectation of a sum of Pauli words in a state vector. H psi is formed a block at a time, and
// gives both the value and the costate.
#include <algorithm>
#include <cstring>

#include "simulators/dense/engine/backend.hpp"
#include "simulators/dense/engine/readouts.hpp"
#include "simulators/dense/engine/threads.hpp"

namespace ketjit {
namespace {

using LaneSums = std::array<double, kMaxLanes>;

class PauliSum {
 public:
  explicit PauliSum(const ReadoutTask& m)
      : m_(m),
        layout_(m.state.layout()),
        backend_(*layout_.backend),
        bits_(std::min(layout_.pack_bits, kBlockBits)),
        blocks_(bit(layout_.pack_bits - bits_)),
        table_bytes_(m.observable.vectors * layout_.pack_bytes / 2),
        threaded_(double(m.observable.groups.size() + 2) * bit(layout_.pack_bits) *
                      m.state.count() >=
                  4 * settings().threaded_work) {}

  void add_value_and_costate() const {
    const Buffer tables(m_.state.count() * table_bytes_);
    const int bound = bind(tables.data());
    const size_t chunks = threaded_ ? std::min(blocks_, kMaxChunks) : 1;
    LaneSums sums[kMaxChunks];
    parallel_for(chunks, true, [&](size_t chunk) {
      LaneSums sum{};
      for (size_t b = chunk * blocks_ / chunks; b < (chunk + 1) * blocks_ / chunks; ++b) {
        poll();
        add_block({b << bits_, bits_}, tables.data(), bound, sum);
      }
      sums[chunk] = sum;
    });
    for (size_t chunk = 0; chunk < chunks; ++chunk) {
      for (int lane = 0; lane < layout_.width; ++lane) {
        if (double* result = m_.results[element(lane)]) *result += sums[chunk][lane];
      }
    }
  }

  // Several terms may share a slot, so the threads fill a list and the caller adds it up.
  void add_gradients() const {
    const Observable& observable = m_.observable;
    const auto wanted = [&](const TermGroup::Term& t) {
      return any_marked(m_.slots.wanted, t.slot, 1);
    };
    if (std::ranges::none_of(observable.terms, wanted)) return;
    std::vector<double> values(observable.terms.size() * layout_.elements);
    for (int c = 0; c < m_.state.count(); ++c) {
      std::ranges::fill(values, 0);
      parallel_for(observable.groups.size(), threaded_, [&](size_t g) {
        const TermGroup& group = observable.groups[g];
        const auto terms = std::span(observable.terms).subspan(group.first_term, group.terms);
        if (std::ranges::none_of(terms, wanted)) return;
        expect_terms(group, c, values.data());
      });
      for (int e = 0; e < layout_.elements; ++e) {
        double* gradient = m_.slots.gradients[c + e];
        for (size_t t = 0; gradient && t < observable.terms.size(); ++t) {
          gradient[observable.terms[t].slot] +=
              *m_.cotangents[e] * values[t * layout_.elements + e];
        }
      }
    }
  }

 private:
  int element(int lane) const { return layout_.elements > 1 ? lane : 0; }

  // Returns a bit for each component whose coefficients are not all zero.
  int bind(std::byte* tables) const {
    int bound = 0;
    for (int c = 0; c < m_.state.count(); ++c) {
      const auto moves = [&](const TermGroup::Term& t) { return m_.slots.real(c, t.slot) != 0; };
      if (c && std::ranges::none_of(m_.observable.terms, moves)) continue;
      backend_.bind_terms(m_.observable, &m_.slots.values[c], layout_.elements > 1,
                          tables + c * table_bytes_);
      bound |= 1 << c;
    }
    return bound;
  }

  void add_block(Block block, const std::byte* tables, int bound, LaneSums& sum) const {
    const size_t packs = bit(bits_), offset = block.first * layout_.pack_bytes;
    std::byte* image = scratch(packs * layout_.pack_bytes);
    LaneSums weights{};
    for (int l = 0; m_.costate && l < layout_.width; ++l)
      weights[l] = 2 * *m_.cotangents[element(l)];
    const int last = m_.state.count() - 1;
    for (int c = 0; c <= last; ++c) {
      std::memset(image, 0, packs * layout_.pack_bytes);
      for_each_split(c, [&](int a, int b) {
        if (!(bound >> a & 1)) return;
        backend_.add_terms(m_.observable, tables + a * table_bytes_, block, m_.state.data()[b],
                           image);
      });
      backend_.dot(m_.state.data()[last ^ c] + offset, image, packs, sum.data());
      if (m_.costate)
        backend_.add_scaled(weights.data(), 0, image, packs, m_.costate->data()[c] + offset);
    }
  }

  void expect_terms(const TermGroup& group, int component, double* values) const {
    const size_t size = bit(group.bits), width = layout_.width;
    std::vector<double> table(size * width);
    for (size_t b = 0; b < blocks_; ++b) {
      poll();
      std::byte* sums = scratch(size * layout_.pack_bytes / 2);
      std::memset(sums, 0, size * layout_.pack_bytes / 2);
      for_each_split(component, [&](int bra, int ket) {
        backend_.overlap_terms(group, {b << bits_, bits_}, m_.state.data()[bra],
                               m_.state.data()[ket], sums);
      });
      backend_.flush(sums, size, table.data());
    }
    add_term_overlaps(m_.observable, group, width, table.data(),
                      [&](size_t t, size_t lane, double value) {
                        values[t * layout_.elements + element(lane)] += value;
                      });
  }

  const ReadoutTask& m_;
  const Layout& layout_;
  const Backend& backend_;
  int bits_;
  size_t blocks_, table_bytes_;
  bool threaded_;
};

}  // namespace

void measure_pauli_sum(const ReadoutTask& task) {
  const PauliSum sum(task);
  sum.add_value_and_costate();
  if (task.costate) sum.add_gradients();
}

}  // namespace ketjit
