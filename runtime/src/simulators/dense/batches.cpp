#include "simulators/dense/batches.hpp"

#include <algorithm>

#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

// Finds a slot in a job's banks.
class BankIndex {
 public:
  explicit BankIndex(const Job& job) : banks_(job.banks), starts_{0} {
    for (const Bank& bank : banks_) starts_.push_back(starts_.back() + bank.size);
  }

  // The bank that is only this slot.
  Bank at(int64_t slot) const {
    const auto start = std::ranges::upper_bound(starts_, slot) - 1;
    Bank bank = banks_[start - starts_.begin()];
    bank.size = 1;
    bank.values.data += slot - *start;
    if (bank.gradient.data) bank.gradient.data += slot - *start;
    return bank;
  }

 private:
  const std::vector<Bank>& banks_;
  std::vector<int64_t> starts_;
};

// How many rows the values of a superoperator need, and its gradient. The engine works on those
// with one row only once for the whole batch.
struct RowCounts {
  int64_t values = 1, gradient = 0;
  bool operator==(const RowCounts&) const = default;
};

// Consecutive channels with the same counts, which make one more bank.
struct ChannelBank {
  RowCounts rows;
  std::span<const Expansion::Channel> channels;
  std::vector<double> values{}, gradient{};

  int64_t size() const { return channels.back().slot + channels.back().size - channels[0].slot; }
  int64_t position(const Expansion::Channel& channel, int64_t row) const {
    return row * size() + channel.slot - channels[0].slot;
  }
};

std::vector<Bank> strengths_of(const Expansion::Channel& channel, const BankIndex& index) {
  std::vector<Bank> strengths;
  for (const int64_t slot : channel.strengths) strengths.push_back(index.at(slot));
  return strengths;
}

std::vector<ChannelBank> group(const Expansion& expansion, const BankIndex& index, int64_t batch) {
  std::vector<ChannelBank> banks;
  for (const Expansion::Channel& channel : expansion.channels()) {
    RowCounts rows;
    for (const int64_t slot : channel.strengths) {
      const Bank strength = index.at(slot);
      if (strength.values.stride) rows.values = batch;
      if (!strength.gradient.data) continue;
      rows.gradient = std::max(rows.gradient, strength.gradient.stride ? batch : 1);
    }
    if (banks.empty() || banks.back().rows != rows) banks.push_back({rows, {}});
    const size_t before = banks.back().channels.size();
    banks.back().channels = {&channel - before, before + 1};
  }
  return banks;
}

Bank fill(ChannelBank& bank, const BankIndex& index) {
  const int64_t size = bank.size();
  bank.values.resize(bank.rows.values * size);
  bank.gradient.resize(bank.rows.gradient * size);
  for (const Expansion::Channel& channel : bank.channels) {
    const std::vector<Bank> strengths = strengths_of(channel, index);
    for (int64_t row = 0; row < bank.rows.values; ++row) {
      const auto strength = [&](size_t k) {
        return strengths[k].values.data[row * strengths[k].values.stride];
      };
      channel.fill(strength, false, &bank.values[bank.position(channel, row)]);
    }
  }
  return {size,
          {bank.values.data(), bank.rows.values > 1 ? size : 0},
          {bank.rows.gradient ? bank.gradient.data() : nullptr, bank.rows.gradient > 1 ? size : 0}};
}

void fold(const ChannelBank& bank, const BankIndex& index) {
  for (const Expansion::Channel& channel : bank.channels) {
    for (size_t k = 0; k < channel.strengths.size(); ++k) {
      const Rows<double> gradient = index.at(channel.strengths[k]).gradient;
      for (int64_t row = 0; gradient.data && row < bank.rows.gradient; ++row) {
        gradient.data[row * gradient.stride] +=
            channel.fold(k, &bank.gradient[bank.position(channel, row)]);
      }
    }
  }
}

}  // namespace

void evaluate_expanded(const Plan& plan, const Expansion& expansion, const Job& job) {
  const BankIndex index(job);
  std::vector<ChannelBank> banks = group(expansion, index, job.batch);
  double reals = 0;
  for (const ChannelBank& bank : banks) {
    // The engine holds a copy of both.
    reals += static_cast<double>(bank.size()) * double(bank.rows.values + bank.rows.gradient + 2);
  }
  require_memory(sizeof(double) * reals, "The noise of this circuit");
  Job expanded = job;
  for (ChannelBank& bank : banks) expanded.banks.push_back(fill(bank, index));
  evaluate(plan, expanded);
  for (const ChannelBank& bank : banks) fold(bank, index);
}

}  // namespace ketjit::runtime
