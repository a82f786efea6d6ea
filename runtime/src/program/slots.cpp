#include "program/slots.hpp"

#include "support/limits.hpp"

namespace ketjit::runtime {

SlotsInPlace::SlotsInPlace(std::span<const BankRow> banks) {
  starts_.reserve(banks.size() + 1);
  starts_.push_back(0);
  for (const BankRow& bank : banks) starts_.push_back(starts_.back() + bank.real_count());
}

int64_t SlotsInPlace::constants(std::span<const double> numbers) {
  const int64_t slot = end();
  constants_.insert(constants_.end(), numbers.begin(), numbers.end());
  return slot;
}

void find_gradient_offsets(std::span<const BankRow> banks, int64_t first,
                           std::vector<int64_t>& offsets) {
  offsets.assign(banks.size() + 1, first);
  for (size_t i = 1; i < banks.size(); ++i) offsets[i + 1] = offsets[i] + banks[i].real_count();
}

GatheredSlots::GatheredSlots(std::span<const BankRow> banks,
                             std::span<const int64_t> gradient_offsets, Values& values,
                             std::vector<Window>& windows)
    : banks_(banks),
      gradient_offsets_(gradient_offsets),
      values_(values),
      windows_(windows),
      first_slot_(values.size()) {}

int64_t GatheredSlots::own(int bank, int64_t offset, int64_t size) {
  const int64_t slot = values_.size();
  values_.append(banks_[bank], offset, size);
  if (!banks_[bank].wanted || size == 0) return slot;
  offset += gradient_offsets_[bank];
  Window* const last = windows_.empty() ? nullptr : &windows_.back();
  if (last && last->slot + last->size == slot && last->offset + last->size == offset) {
    last->size += size;
  } else {
    windows_.push_back({offset, slot, size});
  }
  return slot;
}

int64_t GatheredSlots::shared(int bank, int64_t offset, int64_t size) {
  const auto [entry, is_new] = shared_.try_emplace({bank, offset, size});
  if (is_new) entry->second = own(bank, offset, size);
  return entry->second;
}

int64_t GatheredSlots::constants(std::span<const double> numbers) {
  const int64_t slot = values_.size();
  values_.append_constants(numbers);
  return slot;
}

bool GatheredSlots::is_full() const { return values_.size() - first_slot_ >= limits::kFlushReals; }

void GatheredSlots::resume() {
  first_slot_ = values_.size();
  if (first_slot_ == 0) shared_.clear();
}

}  // namespace ketjit::runtime
