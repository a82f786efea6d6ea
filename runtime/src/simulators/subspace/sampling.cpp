// The wires without a Hadamard gate are drawn first. Each of the others is then measured by itself,
// which adds or subtracts two halves of the amplitudes, and never makes more of them.
#include "simulators/subspace/sampling.hpp"

#include <algorithm>

#include "support/interrupt.hpp"

namespace ketjit::runtime::subspace {
namespace {

constexpr size_t kRowsAtOnce = 1 << 16;

struct Entry {
  Wires basis;
  Complex amplitude;
};

class Sampler {
 public:
  Sampler(Wires turned, const Draw& draw, const std::function<void(const BitRows&)>& take)
      : turned_(turned), random_(draw.random), take_(take), rows_{draw.steady_wires} {
    for (Wires rest = turned; rest; rest ^= lowest(rest)) order_.push_back(lowest(rest));
    std::ranges::reverse(order_);
    halves_.resize(order_.size());
  }

  void run(const Amplitudes& state, int64_t shots) {
    Sector::require_room(state.sector()->charges(), turned_ ? 16 : 6);
    std::vector<Entry> entries;
    entries.reserve(state.sector()->size());
    state.sector()->for_each([&](size_t i, Wires basis) {
      if (const Complex z = state.get(0, i); z != 0.0) entries.push_back({basis, z});
    });
    if (turned_) {
      std::ranges::sort(entries, {},
                        [&](const Entry& x) { return std::pair(x.basis & ~turned_, x.basis); });
    }
    sums_ = {0};
    for (size_t i = 0; i < entries.size(); ++i) {
      if (i == 0 || (entries[i].basis ^ entries[i - 1].basis) & ~turned_) {
        starts_.push_back(i);
        sums_.push_back(sums_.back());
      }
      sums_.back() += norm(entries[i].amplitude);
    }
    starts_.push_back(entries.size());
    divide(entries, 0, starts_.size() - 1, shots);
    if (rows_.size() > 0) take_(rows_);
  }

 private:
  // Among the groups of entries from `first` to `end`.
  void divide(std::span<const Entry> entries, size_t first, size_t end, int64_t shots) {
    if (shots == 0) return;
    if (end == first + 1) {
      entries = entries.subspan(starts_[first], starts_[end] - starts_[first]);
      return measure(entries, 0, entries[0].basis & ~turned_, shots);
    }
    const size_t middle = (first + end) / 2;
    const double share = (sums_[middle] - sums_[first]) / (sums_[end] - sums_[first]);
    const int64_t early = random_.binomial(shots, share);
    divide(entries, first, middle, early);
    divide(entries, middle, end, shots - early);
  }

  // The entries ascend, and agree on the wires that have been measured.
  void measure(std::span<const Entry> entries, size_t depth, Wires outcome, int64_t shots) {
    if (shots == 0) return;
    if (depth == order_.size()) return add_row(outcome, shots);
    const Wires wire = order_[depth];
    const auto middle =
        std::ranges::partition_point(entries, [&](const Entry& x) { return !(x.basis & wire); });
    auto& halves = halves_[depth];
    for (std::vector<Entry>& half : halves) half.clear();
    double weights[2] = {};
    for (auto zero = entries.begin(), one = middle; zero != middle || one != entries.end();) {
      const Wires low = zero != middle ? zero->basis : ~Wires{0};
      const Wires high = one != entries.end() ? one->basis ^ wire : ~Wires{0};
      const Complex a = low <= high ? zero++->amplitude : 0, b = high <= low ? one++->amplitude : 0;
      for (const int bit : {0, 1}) {
        halves[bit].push_back({std::min(low, high), bit ? a - b : a + b});
        weights[bit] += norm(halves[bit].back().amplitude);
      }
    }
    const int64_t ones = random_.binomial(shots, weights[1] / (weights[0] + weights[1]));
    measure(halves[0], depth + 1, outcome, shots - ones);
    measure(halves[1], depth + 1, outcome | wire, ones);
  }

  void add_row(Wires outcome, int64_t shots) {
    const std::span<uint64_t> row = rows_.add_row();
    for (size_t i = 0; i < rows_.wires.size(); ++i) {
      if (outcome & only(rows_.wires[i])) BitRows::set(row, i);
    }
    rows_.repeats.push_back(shots);
    if (rows_.repeats.size() < kRowsAtOnce) return;
    check_interrupt();
    take_(rows_);
    rows_.words.clear();
    rows_.repeats.clear();
  }

  Wires turned_;
  Random random_;
  const std::function<void(const BitRows&)>& take_;
  BitRows rows_;
  std::vector<Wires> order_;  // The turned wires, the highest first.
  std::vector<std::array<std::vector<Entry>, 2>> halves_;
  std::vector<size_t> starts_;
  std::vector<double> sums_;
};

}  // namespace

void draw_shots(const Amplitudes& state, Wires hadamards, const Draw& draw,
                const std::function<void(const BitRows&)>& take) {
  Sampler(hadamards & all_of(draw.steady_wires), draw, take).run(state, draw.shots);
}

}  // namespace ketjit::runtime::subspace
