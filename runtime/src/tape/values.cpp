#include "tape/values.hpp"

#include <algorithm>
#include <cmath>

#include "support/error.hpp"

namespace ketjit::runtime {

void Values::append(std::span<const BankRow> banks) {
  for (const BankRow& bank : banks) {
    if (!bank.is_real || bank.size == 0) continue;
    wanted_.insert(wanted_.end(), bank.size, bank.wanted);
    for (int c = 0; c < 1 << order_; ++c) {
      std::vector<double>& reals = components_[c];
      if (bank.reals[c]) reals.insert(reals.end(), bank.reals[c], bank.reals[c] + bank.size);
      reals.resize(wanted_.size());
    }
  }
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

void check_norm(const Circuit::Entries& entries, const double* amplitudes) {
  double sum = 0;
  for (int64_t i = 0; i < entries.size; ++i) sum += amplitudes[i] * amplitudes[i];
  if (std::abs(std::sqrt(sum) - 1) > norm_tolerance()) {
    fail_at(entries.site, "StatePrep needs a normalised state, but this one has the norm ",
            std::sqrt(sum), ". Divide by the norm, or pass normalize=True.");
  }
}

void check_values(const Circuit& circuit, const Values& values) {
  for (const Circuit::Entries& entries : circuit.entries) {
    if (gate_table()[entries.gate].kind != GateKind::kPrepare) continue;
    check_norm(entries, values.component(0).data() + entries.slot);
  }
  for (size_t i = 0; i < circuit.readouts.size(); ++i) {
    const Readout& readout = circuit.readouts[i];
    if (readout.kind == Readout::Kind::kSparse &&
        values.varies(readout.slot, 2 * std::ssize(readout.rows))) {
      fail_at(circuit.readout_sites[i], "The entries of a sparse observable have no derivative.");
    }
  }
}

}  // namespace ketjit::runtime
