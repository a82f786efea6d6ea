#include "program/values.hpp"

#include <algorithm>
#include <cmath>

#include "support/error.hpp"
#include "support/limits.hpp"

namespace ketjit::runtime {
namespace {

// Throws unless the amplitudes that a StatePrep reads have the norm 1, or NaN.
void check_norm(const Stretch::Entries& entries, const double* amplitudes) {
  double sum = 0;
  for (int64_t i = 0; i < entries.size; ++i) sum += amplitudes[i] * amplitudes[i];
  if (std::abs(std::sqrt(sum) - 1) > kNormTolerance) {
    fail_at(entries.site, "StatePrep needs a normalised state, but this one has the norm ",
            std::sqrt(sum), ". Divide by the norm, or pass normalize=True.");
  }
}

// The work of an evolution grows with this sum, and so do its rounding errors.
void check_length(const Stretch::Entries& entries, const double* coefficients) {
  double sum = 0;
  for (int64_t i = 0; i < entries.size; ++i) sum += std::abs(coefficients[i]);
  if (sum > limits::kEvolutionRadians && std::isfinite(sum)) {
    fail_at(entries.site, gate_table()[entries.gate].name, " is too long: its time, times the sum ",
            "of the sizes of its coefficients, is ", sum, ". The limit is ",
            limits::kEvolutionRadians, ".");
  }
}

}  // namespace

bool has_checked_values(const Stretch::Entries& entries) {
  const GateKind kind = gate_table()[entries.gate].kind;
  return kind == GateKind::kPrepare || kind == GateKind::kEvolution;
}

void Values::reserve(int64_t size) {
  wanted_.reserve(size);
  for (int c = 0; c < 1 << order_; ++c) components_[c].reserve(size);
}

void Values::append(std::span<const BankRow> banks) {
  int64_t total = size();
  for (const BankRow& bank : banks) total += bank.real_count();
  reserve(total);
  for (const BankRow& bank : banks) append(bank, 0, bank.real_count());
}

void Values::append(const BankRow& bank, int64_t offset, int64_t size) {
  if (size == 0) return;
  if (size == 1) {
    wanted_.push_back(bank.wanted);
    for (int c = 0; c < 1 << order_; ++c) {
      components_[c].push_back(bank.reals[c] ? bank.reals[c][offset] : 0);
    }
    return;
  }
  wanted_.insert(wanted_.end(), size, bank.wanted);
  for (int c = 0; c < 1 << order_; ++c) {
    std::vector<double>& reals = components_[c];
    if (const double* const given = bank.reals[c]) {
      reals.insert(reals.end(), given + offset, given + offset + size);
    }
    reals.resize(wanted_.size());
  }
}

void Values::append_constants(std::span<const double> numbers) {
  append({.size = std::ssize(numbers), .reals = {numbers.data()}}, 0, std::ssize(numbers));
}

void Values::append(const Values& other) {
  wanted_.insert(wanted_.end(), other.wanted_.begin(), other.wanted_.end());
  for (int c = 0; c < 1 << order_; ++c) {
    const std::vector<double>& reals = other.components_[c];
    components_[c].insert(components_[c].end(), reals.begin(), reals.end());
  }
}

Parameters Values::parameters() const {
  Parameters parameters{.order = order_};
  for (int c = 0; c < 1 << order_; ++c) parameters.components[c] = components_[c].data();
  return parameters;
}

bool Values::varies(int64_t slot, int64_t count) const {
  const auto any = [&](const auto& all) {
    return std::any_of(all.begin() + slot, all.begin() + slot + count,
                       [](auto value) { return value != 0; });
  };
  for (int c = 1; c < 1 << order_; ++c) {
    if (any(components_[c])) return true;
  }
  return any(wanted_);
}

void check_values(const Stretch& stretch, const Values& values) {
  for (const Stretch::Entries& entries : stretch.entries) {
    if (!has_checked_values(entries)) continue;
    const bool prepares = gate_table()[entries.gate].kind == GateKind::kPrepare;
    (prepares ? check_norm : check_length)(entries, values.component(0).data() + entries.slot);
  }
  for (size_t i = 0; i < stretch.readouts.size(); ++i) {
    const Readout& readout = stretch.readouts[i];
    if (readout.kind == Readout::Kind::kSparse &&
        values.varies(readout.slot, 2 * std::ssize(readout.rows))) {
      fail_at(stretch.readout_sites[i], "The entries of a sparse observable have no derivative.");
    }
  }
}

}  // namespace ketjit::runtime
