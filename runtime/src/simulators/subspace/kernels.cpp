#include "simulators/subspace/kernels.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "simulators/dense/engine/threads.hpp"
#include "simulators/vectors.hpp"

namespace ketjit::runtime::subspace {
namespace {

using vectors::load, vectors::store, vectors::total, vectors::Vector;

constexpr size_t kPairsForATask = 1 << 14;

// The sum of work(task, tasks). The tasks depend only on the size, and so does the sum.
double shared_sum(size_t size, const auto& work) {
  const size_t tasks = std::min(size / kPairsForATask, kMaxChunks);
  if (tasks < 2) return work(0, 1);
  std::array<double, kMaxChunks> sums;
  poll();
  parallel_for(tasks, true, [&](size_t task) { sums[task] = work(task, tasks); });
  return std::accumulate(sums.begin(), sums.begin() + tasks, 0.0);
}

// Sums visit<width>(from, to, weights) over a share of the rows of a move.
template <int kWidth>
[[gnu::always_inline]] inline double walk(const Weighted& weighted, size_t task, size_t tasks,
                                          const auto visit) {
  const Move& move = *weighted.move;
  const Links &rows = *move.rows.links, &columns = *move.columns.links;
  const uint32_t *const sources = columns.from.data(), *const targets = columns.to.data();
  const double* const weights = weighted.columns;
  const size_t width = columns.from.size(), height = rows.from.size();
  Vector<kWidth> wide{};
  Vector<1> narrow{};
  for (size_t r = height * task / tasks, last = height * (task + 1) / tasks; r < last; ++r) {
    const size_t from = move.from + rows.from[r] * move.from_width;
    const size_t to = move.to + rows.to[r] * move.to_width;
    const double weight = weighted.rows[r];
    size_t k = 0;
    const auto one = [&]() KETJIT_INLINE {
      narrow += visit.template operator()<1>(from + sources[k], to + targets[k],
                                             weight * load<1>(weights + k));
    };
    for (const size_t end : columns.run_ends) {
      const size_t source = from + sources[k] - k, target = to + targets[k] - k;
      for (; k + kWidth <= end; k += kWidth) {
        wide += visit.template operator()<kWidth>(source + k, target + k,
                                                  weight * load<kWidth>(weights + k));
      }
      for (; k < end; ++k) one();
    }
    for (; k < width; ++k) one();
  }
  return total(wide) + narrow[0];
}

// No two rows of the moves share a real that is written, so any may run at once.
double sweep(std::span<const Weighted> moves, const auto visit) {
  size_t pairs = 0;
  for (const Weighted& one : moves) pairs += one.move->rows.size() * one.move->columns.size();
  return shared_sum(pairs, [&](size_t task, size_t tasks) {
    return vectors::at_full_width([&]<int kWidth>() KETJIT_INLINE {
      double sum = 0;
      for (const Weighted& one : moves) sum += walk<kWidth>(one, task, tasks, visit);
      return sum;
    });
  });
}

template <typename V>
[[gnu::always_inline]] inline void store_mixed(const Mixing& m, const V& weight, const V& a,
                                               const V& b, double* from, double* to) {
  store(from, m.stay_from * a + m.back * weight * b);
  store(to, m.stay_to * b + m.forth * weight * a);
}

// Sums visit<width>(index) over so many reals.
double stream(size_t size, const auto visit) {
  return shared_sum(size / 4, [&](size_t task, size_t tasks) {
    return vectors::at_full_width([&, visit]<int kWidth>() KETJIT_INLINE {
      size_t i = size / tasks * task;
      const size_t end = task + 1 == tasks ? size : i + size / tasks;
      Vector<kWidth> wide{};
      for (; i + kWidth <= end; i += kWidth) wide += visit.template operator()<kWidth>(i);
      double sum = total(wide);
      for (; i < end; ++i) sum += visit.template operator()<1>(i)[0];
      return sum;
    });
  });
}

}  // namespace

std::vector<Weighted> with_signs(const Moves& moves) {
  std::vector<Weighted> weighted;
  for (const Move& move : moves) {
    weighted.push_back({&move, move.rows.signs->data(), move.columns.signs->data()});
  }
  return weighted;
}

void mix(std::span<const Weighted> moves, const Mixing& mixing, Ends state) {
  sweep(moves, [=]<int W>(size_t i, size_t j, const Vector<W>& w) KETJIT_INLINE {
    store_mixed(mixing, w, load<W>(state.from + i), load<W>(state.to + j), state.from + i,
                state.to + j);
    return Vector<W>{};
  });
}

void add(std::span<const Weighted> moves, Coupling coupling, Ends in, Ends out) {
  sweep(moves, [=]<int W>(size_t i, size_t j, const Vector<W>& w) KETJIT_INLINE {
    store(out.to + j, load<W>(out.to + j) + coupling.forth * w * load<W>(in.from + i));
    store(out.from + i, load<W>(out.from + i) + coupling.back * w * load<W>(in.to + j));
    return Vector<W>{};
  });
}

double overlap(std::span<const Weighted> moves, Coupling coupling, Ends bra, Ends ket) {
  return sweep(moves, [=]<int W>(size_t i, size_t j, const Vector<W>& w) KETJIT_INLINE {
    return w * (coupling.forth * load<W>(bra.to + j) * load<W>(ket.from + i) +
                coupling.back * load<W>(bra.from + i) * load<W>(ket.to + j));
  });
}

double undo(std::span<const Weighted> moves, const Mixing& mixing, Ends bra, Ends ket) {
  return sweep(moves, [=]<int W>(size_t i, size_t j, const Vector<W>& w) KETJIT_INLINE {
    const Vector<W> a = load<W>(bra.from + i), b = load<W>(bra.to + j);
    const Vector<W> c = load<W>(ket.from + i), d = load<W>(ket.to + j);
    store_mixed(mixing, w, a, b, bra.from + i, bra.to + j);
    store_mixed(mixing, w, c, d, ket.from + i, ket.to + j);
    return w * (b * c - a * d);
  });
}

double dot(const double* a, const double* b, size_t size) {
  return stream(size,
                [=]<int W>(size_t i) KETJIT_INLINE { return load<W>(a + i) * load<W>(b + i); });
}

void add_scaled(double factor, const double* from, double* to, size_t size) {
  stream(size, [=]<int W>(size_t i) KETJIT_INLINE {
    store(to + i, load<W>(to + i) + factor * load<W>(from + i));
    return Vector<W>{};
  });
}

}  // namespace ketjit::runtime::subspace
