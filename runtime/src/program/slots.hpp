// The two ways in which the reals of the banks get their slots.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "program/values.hpp"

namespace ketjit::runtime {

class SlotAssigner {
 public:
  // The first slot of so many reals of a bank.
  virtual int64_t own(int bank, int64_t offset, int64_t size) = 0;
  // The same, for what is worth holding only once, such as a matrix in a loop.
  virtual int64_t shared(int bank, int64_t offset, int64_t size) = 0;
  // The first slot of numbers that no bank holds.
  virtual int64_t constants(std::span<const double> numbers) = 0;
  // Whether the slots have grown so much that it is time to simulate them.
  virtual bool is_full() const = 0;

 protected:
  ~SlotAssigner() = default;
};

// The slots are the real banks as they stand, in order, and then the constants.
class SlotsInPlace final : public SlotAssigner {
 public:
  explicit SlotsInPlace(std::span<const BankRow> banks);

  int64_t own(int bank, int64_t offset, int64_t) override { return starts_[bank] + offset; }
  int64_t shared(int bank, int64_t offset, int64_t) override { return starts_[bank] + offset; }
  int64_t constants(std::span<const double> numbers) override;
  bool is_full() const override { return false; }

  const std::vector<double>& constants() const { return constants_; }
  int64_t end() const { return starts_.back() + std::ssize(constants_); }

 private:
  std::vector<int64_t> starts_;
  std::vector<double> constants_;
};

// Slots that hold reals of banks 1 and up. The offset counts the reals of those banks in turn.
struct Window {
  int64_t offset, slot, size;
};

// Where each bank's reals start in that count, from `first` on, and then where they end.
void find_gradient_offsets(std::span<const BankRow> banks, int64_t first,
                           std::vector<int64_t>& offsets);

// Reals are copied as they are read. So a short stretch of a long program has few slots, and equal
// stretches have the same ones.
class GatheredSlots final : public SlotAssigner {
 public:
  // It appends to the values, and to the windows where a gradient is wanted.
  GatheredSlots(std::span<const BankRow> banks, std::span<const int64_t> gradient_offsets,
                Values& values, std::vector<Window>& windows);

  int64_t own(int bank, int64_t offset, int64_t size) override;
  int64_t shared(int bank, int64_t offset, int64_t size) override;
  int64_t constants(std::span<const double> numbers) override;
  bool is_full() const override;
  // Goes on after it was full. The values may have been cleared since.
  void resume();

 private:
  std::span<const BankRow> banks_;
  std::span<const int64_t> gradient_offsets_;
  Values& values_;
  std::vector<Window>& windows_;
  int64_t first_slot_;
  std::map<std::array<int64_t, 3>, int64_t> shared_;
};

}  // namespace ketjit::runtime
