#include "program/channels.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "program/stretch.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

// Those of (1 - p) rho + p P rho P. The word moves the entry (x, y) by its flips, and negates it by
// the parity of x ^ y under its Ys and Zs.
std::vector<Form> pauli_error_forms(const std::vector<int>& letters) {
  uint64_t flips = 0, signs = 0;
  for (const int letter : letters) {
    flips = 2 * flips + (letter == 1 || letter == 2);
    signs = 2 * signs + (letter >= 2);
  }
  const int64_t d = int64_t{1} << letters.size();
  std::vector<Form> forms(2);
  for (int64_t x = 0; x < d; ++x) {
    for (int64_t y = 0; y < d; ++y) {
      const int64_t from = x * d + y, to = (x ^ flips) * d + (y ^ flips);
      const double sign = std::popcount((x ^ y) & signs) % 2 ? -1 : 1;
      const int64_t kept = 2 * (from * d * d + from);
      forms[0].push_back({kept, 1});
      forms[1].push_back({kept, to == from ? sign - 1 : -1});
      if (to != from) forms[1].push_back({2 * (to * d * d + from), sign});
    }
  }
  return forms;
}

}  // namespace

std::vector<Form> forms_of(const Operation& named_channel) {
  const GateInfo& info = gate_table()[named_channel.gate];
  if (info.has_digits) return pauli_error_forms(named_channel.digits);
  std::vector<Form> forms;
  for (const std::vector<double>& entries : info.forms) {
    Form& form = forms.emplace_back();
    for (int64_t i = 0; i < std::ssize(entries); ++i) {
      if (entries[i] != 0) form.push_back({2 * i, entries[i]});
    }
  }
  return forms;
}

void add_depolarisation(size_t wires, double* superoperator) {
  const int64_t d = int64_t{1} << wires;
  for (int64_t to = 0; to < d; ++to) {
    for (int64_t from = 0; from < d; ++from) {
      superoperator[2 * (to * (d + 1) * d * d + from * (d + 1))] += 1 / static_cast<double>(d);
    }
  }
}

void make_anonymous(Operation& channel, int64_t slot) {
  static const int anonymous = gate_id("QubitChannel");
  channel.gate = anonymous;
  channel.slot = slot;
  channel.digits.clear();
  channel.strengths.clear();
}

double Expansion::Channel::fold(size_t k, const double* gradient) const {
  double sum = 0;
  for (const FormEntry& entry : (*forms)[k + 1]) sum += entry.value * gradient[entry.index];
  return sum;
}

bool Expansion::is_needed(std::span<const Operation> operations) {
  return std::ranges::any_of(operations, [](auto& one) { return !one.strengths.empty(); });
}

Expansion::Expansion(std::span<Operation> operations, int64_t slots)
    : slots_(slots), all_slots_(slots) {
  struct Row {
    std::shared_ptr<const std::vector<Form>> forms;
    std::map<std::vector<int64_t>, int64_t> slots;  // By the strengths.
  };
  std::map<std::pair<int, std::vector<int>>, Row> rows;
  for (Operation& operation : operations) {
    if (operation.strengths.empty()) continue;
    Row& row = rows[{operation.gate, operation.digits}];
    if (!row.forms) row.forms = std::make_shared<std::vector<Form>>(forms_of(operation));
    const auto [entry, is_new] = row.slots.try_emplace(operation.strengths, all_slots_);
    make_anonymous(operation, entry->second);
    if (!is_new) continue;
    channels_.push_back({entry->first, row.forms, all_slots_, reals_of(operation)});
    all_slots_ += channels_.back().size;
  }
}

std::vector<double> Expansion::extend(const double* values, bool is_tangent) const {
  require_memory(sizeof(double) * static_cast<double>(all_slots_), "The noise of this circuit");
  std::vector<double> all(all_slots_);
  std::copy_n(values, slots_, all.begin());
  for (const Channel& channel : channels_) {
    channel.fill([&](size_t k) { return values[channel.strengths[k]]; }, is_tangent,
                 &all[channel.slot]);
  }
  return all;
}

std::vector<uint8_t> Expansion::extend_marks(const uint8_t* wanted) const {
  std::vector<uint8_t> all(all_slots_);
  std::copy_n(wanted, slots_, all.begin());
  for (const Channel& channel : channels_) {
    const bool any = std::ranges::any_of(channel.strengths, [&](auto at) { return wanted[at]; });
    std::fill_n(&all[channel.slot], channel.size, any);
  }
  return all;
}

void Expansion::fold(std::span<const double> extended, double* gradient) const {
  for (int64_t slot = 0; slot < slots_; ++slot) gradient[slot] += extended[slot];
  for (const Channel& channel : channels_) {
    for (size_t k = 0; k < channel.strengths.size(); ++k) {
      gradient[channel.strengths[k]] += channel.fold(k, &extended[channel.slot]);
    }
  }
}

}  // namespace ketjit::runtime
