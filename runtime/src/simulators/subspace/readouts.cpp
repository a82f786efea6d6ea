#include "simulators/subspace/readouts.hpp"

#include <algorithm>
#include <numeric>

#include "simulators/dense/engine/threads.hpp"
#include "support/error.hpp"

namespace ketjit::runtime::subspace {
namespace {

using Kind = Readout::Kind;

constexpr size_t kPollEvery = 1 << 16;

// One readout of one state.
class Reading {
 public:
  Reading(const Readout& readout, const Amplitudes& state, const Parameters& parameters,
          double* result, const double* cotangent, Pullback* pullback)
      : readout_(readout),
        state_(state),
        parameters_(parameters),
        last_(state.components() - 1),
        result_(result),
        cotangent_(cotangent),
        pullback_(pullback) {}

  void expectation(const Observable& observable) const {
    if (cotangent_ && last_ == 0) {
      // The one product serves the value too.
      Amplitudes product = state_.zeros(1);
      observable.add(values(0), state_, 0, product, 0);
      if (result_) *result_ += dot(state_.data(0), product.data(0), state_.reals());
      add_scaled(2 * *cotangent_, product.data(0), costate().data(0), state_.reals());
    } else if (result_) {
      for_each_share(last_, [&](int own, int rest) {
        for_each_share(rest, [&](int bra, int ket) {
          if (!values(own) || bra > ket) return;
          *result_ += (1 + (bra < ket)) * observable.between(values(own), state_, bra, ket);
        });
      });
    }
    for (int c = 0; cotangent_ && c <= last_; ++c) {
      for_each_share(c, [&](int a, int b) {
        observable.pull(state_, a, state_, b, *cotangent_, pullback_->wanted,
                        pullback_->gradients[c]);
        if (last_ == 0 || !values(a)) return;
        Amplitudes product = state_.zeros(1);
        observable.add(values(a), state_, b, product, 0);
        add_scaled(2 * *cotangent_, product.data(0), costate().data(c), state_.reals());
      });
    }
  }

  void mean() const {
    std::array<double, 4> norms{}, weights{};
    for (int c = 0; c <= last_; ++c) {
      for_each_share(c, [&](int a, int b) {
        norms[c] += dot(state_.data(a), state_.data(b), state_.reals());
      });
    }
    for (int64_t i = 0; i < readout_.size; ++i) {
      const int64_t slot = readout_.slot + i;
      for (int c = 0; c <= last_; ++c) {
        const double value = values(c) ? values(c)[slot] : 0;
        if (result_) result_[i] += value * norms[last_ ^ c];
        if (!cotangent_) continue;
        pullback_->gradients[c][slot] += cotangent_[i] * norms[c];
        weights[c] += cotangent_[i] * value;
      }
    }
    for (int c = 0; cotangent_ && c <= last_; ++c) {
      for_each_share(c, [&](int a, int b) {
        add_scaled(2 * weights[a], state_.data(b), costate().data(c), state_.reals());
      });
    }
  }

  void probabilities() const {
    for_each([&](size_t i, Wires basis) {
      const uint64_t outcome = gather(basis, readout_.wires);
      if (result_) result_[outcome] += entry(i, i).real();
      if (cotangent_) pull_entry(i, i, cotangent_[outcome]);
    });
  }

  void amplitudes(int count) const {
    std::vector<int> wires(count);
    std::iota(wires.begin(), wires.end(), 0);
    for_each([&](size_t i, Wires basis) {
      const uint64_t place = gather(basis, wires);
      if (result_) reinterpret_cast<Complex*>(result_)[place] += state_.get(last_, i);
      if (cotangent_) costate().add(0, i, {cotangent_[2 * place], cotangent_[2 * place + 1]});
    });
  }

  void density() const {
    const Wires kept = all_of(readout_.wires);
    const std::vector<Member> members = sorted_by(~kept);
    for (size_t first = 0, end = 0, work = 0; first < members.size(); first = end) {
      while (end < members.size() && members[end].key == members[first].key) ++end;
      for (const Member& row : std::span(members).subspan(first, end - first)) {
        for (const Member& column : std::span(members).subspan(first, end - first)) {
          if (++work % kPollEvery == 0) poll();
          const uint64_t e = row.local << readout_.wires.size() | column.local;
          if (result_) reinterpret_cast<Complex*>(result_)[e] += entry(row.index, column.index);
          if (!cotangent_) continue;
          pull_entry(row.index, column.index, {cotangent_[2 * e], cotangent_[2 * e + 1]});
        }
      }
    }
  }

  // The basis states with the same bits on the matrix's wires are alike in the others, and in the
  // same order, unless the entry leaves the sector.
  void sparse() const {
    const Wires kept = all_of(readout_.wires);
    const std::vector<Member> members = sorted_by(kept);
    const auto with = [&](int32_t local) {
      return std::ranges::equal_range(members, spread(local, readout_.wires), {}, &Member::key);
    };
    for (size_t e = 0; e < readout_.rows.size(); ++e) {
      if (e % 1024 == 0) poll();
      const auto rows = with(readout_.columns[e]);
      if (rows.empty()) continue;
      const auto columns = with(readout_.rows[e]);
      if (columns.empty() || (rows[0].basis ^ columns[0].basis) & ~kept) continue;
      const double* const value = values(0) + readout_.slot + 2 * e;
      const Complex weight(value[0], value[1]);
      for (size_t k = 0; k < rows.size(); ++k) {
        if (result_) *result_ += (weight * entry(rows[k].index, columns[k].index)).real();
        if (cotangent_) pull_entry(rows[k].index, columns[k].index, *cotangent_ * conj(weight));
      }
    }
  }

 private:
  struct Member {
    Wires key, basis;
    size_t index;
    uint64_t local;
  };

  const double* values(int component) const {
    return component >> parameters_.order ? nullptr : parameters_.components[component];
  }

  Amplitudes& costate() const {
    std::optional<Amplitudes>& costate = pullback_->costate;
    return costate ? *costate : costate.emplace(state_.zeros(last_ + 1));
  }

  void for_each(auto visit) const {
    state_.sector()->for_each([&](size_t i, Wires basis) {
      if (i % kPollEvery == 0) poll();
      visit(i, basis);
    });
  }

  std::vector<Member> sorted_by(Wires wires) const {
    Sector::require_room(state_.sector()->charges(), sizeof(Member) / sizeof(double));
    std::vector<Member> members;
    members.reserve(state_.sector()->size());
    for_each([&](size_t i, Wires basis) {
      members.push_back({basis & wires, basis, i, gather(basis, readout_.wires)});
    });
    std::ranges::sort(members, {}, [](const Member& x) { return std::pair(x.key, x.basis); });
    return members;
  }

  // The last component of an entry of the density matrix.
  Complex entry(size_t row, size_t column) const {
    Complex sum = 0;
    for_each_share(last_,
                   [&](int a, int b) { sum += state_.get(a, row) * conj(state_.get(b, column)); });
    return sum;
  }

  // Adds the gradient of Re(conj(weight) entry) to the costate.
  void pull_entry(size_t row, size_t column, Complex weight) const {
    for (int c = 0; c <= last_; ++c) {
      costate().add(c, row, weight * state_.get(c, column));
      costate().add(c, column, conj(weight) * state_.get(c, row));
    }
  }

  const Readout& readout_;
  const Amplitudes& state_;
  const Parameters& parameters_;
  int last_;
  double* result_;
  const double* cotangent_;
  Pullback* pullback_;
};

}  // namespace

Readouts::Readouts(const Sector& sector, std::span<const Readout> readouts, int wires)
    : readouts_(readouts), wires_(wires) {
  for (const Readout& readout : readouts) observables_.emplace_back(sector, readout.terms);
}

void Readouts::read(const Amplitudes& state, const Parameters& parameters,
                    std::span<double* const> results, Pullback* pullback) const {
  for (size_t r = 0; r < readouts_.size(); ++r) {
    double* const result = results.empty() ? nullptr : results[r];
    const double* const cotangent = pullback ? pullback->cotangents[r] : nullptr;
    if (!result && !cotangent) continue;
    const Reading reading(readouts_[r], state, parameters, result, cotangent, pullback);
    switch (readouts_[r].kind) {
      case Kind::kExpectation:
        reading.expectation(observables_[r]);
        break;
      case Kind::kSparse:
        reading.sparse();
        break;
      case Kind::kProbabilities:
        reading.probabilities();
        break;
      case Kind::kDensity:
        reading.density();
        break;
      case Kind::kState:
        reading.amplitudes(wires_);
        break;
      case Kind::kMean:
        reading.mean();
        break;
      default:
        malformed("samples are not a readout of the simulator");
    }
  }
}

}  // namespace ketjit::runtime::subspace
