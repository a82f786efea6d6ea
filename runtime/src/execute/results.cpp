#include "execute/results.hpp"

#include <algorithm>
#include <cmath>

#include "support/error.hpp"
#include "support/interrupt.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

std::string why_no_derivative(const Setup& setup, const Readout& readout, const std::string& site) {
  const std::string lead = site.empty() ? "" : site + ": ";
  if (is_samples(readout)) {
    return lead + "Samples have no derivative. Use an expectation value or probabilities.";
  }
  if (readout.kind == Readout::Kind::kState && setup.method == Method::kShift) {
    return lead + "The parameter-shift rule gives no derivative of the state vector. Use the " +
           "adjoint method or finite differences, or return a density matrix.";
  }
  return "";
}

void check_size(const char* what, size_t index, size_t given, int64_t size) {
  if (given == 0 || static_cast<int64_t>(given) == size) return;
  malformed(what, " ", index, " has ", given, " elements, but its readout has ", size);
}

}  // namespace

Results::Results(const Setup& setup, std::vector<std::span<const double>> cotangents,
                 std::optional<std::vector<std::span<double>>> outputs)
    : setup_(setup), given_cotangents_(std::move(cotangents)), outputs_(std::move(outputs)) {}

void Results::start(const Stretch& stretch) {
  const size_t count = stretch.readouts.size();
  if ((setup_.pull && given_cotangents_.size() != count) ||
      (outputs_ && outputs_->size() != count)) {
    malformed("the results or cotangents do not match the ", count, " readouts");
  }
  sizes_ = stretch.result_sizes;
  double reals = 0;
  for (const int64_t size : sizes_) reals += static_cast<double>(size);
  // XLA has allocated the outputs. They or a run's share of them are held once more.
  if (!outputs_ || setup_.shifts()) require_memory(2 * sizeof(double) * reals, "The result");

  totals_.resize(count);
  cotangents_.resize(count);
  refusals_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    is_samples_.push_back(is_samples(stretch.readouts[i]));
    const std::string reason =
        setup_.differentiates()
            ? why_no_derivative(setup_, stretch.readouts[i], stretch.readout_sites[i])
            : "";
    if (setup_.order > 0) refusals_[i] = reason;
    if (outputs_) {
      const std::span<double> output = (*outputs_)[i];
      check_size("result", i, output.size(), sizes_[i]);
      if (!output.empty() && !refusals_[i].empty()) fail(refusals_[i]);
      if (!output.empty()) totals_[i] = output.data();
    } else if (refusals_[i].empty()) {
      totals_[i] = storage_.emplace_back(sizes_[i]).data();
    }
    if (!setup_.pull) continue;
    const std::span<const double> cotangent = given_cotangents_[i];
    check_size("cotangent", i, cotangent.size(), sizes_[i]);
    if (cotangent.empty()) continue;
    if (reason.empty()) {
      cotangents_[i] = cotangent.data();
    } else if (std::ranges::any_of(cotangent, [](double value) { return value != 0; })) {
      fail(reason);
    }
  }
}

void Results::expect(const Stretch& stretch) {
  if (!started_) start(stretch);
  started_ = true;
  if (stretch.result_sizes != sizes_ ||
      !std::ranges::equal(stretch.readouts, is_samples_, {}, is_samples)) {
    malformed("two branches have different readouts");
  }
}

bool Results::may_be_wanted() const {
  return !outputs_ || std::ranges::any_of(*outputs_, [](auto output) { return !output.empty(); });
}

void Results::keep() {
  kept_.clear();
  for (size_t i = 0; i < totals_.size(); ++i) {
    kept_.push_back(totals_[i] && sizes_[i] == 1 ? *totals_[i] : 0);
  }
}

void Results::clear() {
  for (size_t i = 0; i < totals_.size(); ++i) {
    if (!totals_[i]) continue;
    if (kept_.empty()) {
      std::fill_n(totals_[i], sizes_[i], 0.0);
    } else if (sizes_[i] == 1) {
      *totals_[i] = kept_[i];
    }
  }
}

void Results::normalise(const Stretch& stretch, double probability) {
  for (size_t i = 0; i < totals_.size(); ++i) {
    const bool is_state = stretch.readouts[i].kind == Readout::Kind::kState;
    const double norm = is_state ? std::sqrt(probability) : probability;
    for (int64_t j = 0; totals_[i] && j < sizes_[i]; ++j) totals_[i][j] /= norm;
  }
}

void Results::average_shots(double probability) {
  for (size_t i = 0; i < totals_.size(); ++i) {
    for (int64_t j = 0; totals_[i] && !is_samples_[i] && j < sizes_[i]; ++j) {
      totals_[i][j] = totals_[i][j] / static_cast<double>(setup_.shots) * probability;
    }
  }
}

void Results::shuffle_samples(Random random) {
  const int64_t shots = setup_.shots;
  for (size_t i = 0; i < totals_.size(); ++i) {
    double* const total = totals_[i];
    if (!total || !is_samples_[i]) continue;
    // Each result starts from the same stream, so that all get the same order.
    Random order = random;
    const int64_t width = sizes_[i] / shots;
    for (int64_t row = shots - 1; row > 0; --row) {
      if (row % (1 << 16) == 0) check_interrupt();
      const int64_t other = order.below(row + 1);
      if (other == row) continue;
      std::swap_ranges(total + row * width, total + (row + 1) * width, total + other * width);
    }
  }
}

void Results::copy_to(std::span<const std::span<double>> outputs) const {
  if (outputs.size() != totals_.size()) {
    malformed("there are ", outputs.size(), " results for ", totals_.size(), " readouts");
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    check_size("result", i, outputs[i].size(), sizes_[i]);
    if (outputs[i].empty()) continue;
    if (!refusals_[i].empty()) fail(refusals_[i]);
    std::copy_n(totals_[i], sizes_[i], outputs[i].data());
  }
}

}  // namespace ketjit::runtime
