#include "tape/decoder.hpp"

#include <algorithm>
#include <utility>

#include "support/error.hpp"
#include "support/interrupt.hpp"

namespace ketjit::runtime {
namespace {

enum Opcode : int32_t {
  kGate = 1,
  kRepeat,
  kEndRepeat,
  kAdjoint,
  kEndAdjoint,
  kControl,
  kEndControl,
  kMeasure,
  kCheck,
  kFirstReadout = 16,
  kLastReadout = 23,
};

constexpr size_t kDeepestRepeat = 64;

// Without a recorder it only parses, as it does inside a REPEAT of no iterations.
class Decoder {
 public:
  Decoder(const Table& table, int64_t first_slot, Recorder* recorder)
      : table_(table), first_slot_(first_slot), recorder_(recorder) {}

  void run() {
    if (word() != table_stamp()) malformed("the table is from another version of ketjit");
    block(0);
  }

 private:
  int32_t word() {
    if (position_ >= table_.words.size()) malformed("the table ends inside an instruction");
    return table_.words[position_++];
  }

  int32_t number(int64_t low, int64_t high, const char* what) {
    const int32_t value = word();
    if (value < low || value > high) malformed("the table has ", value, " for ", what);
    return value;
  }

  int32_t count() { return number(0, std::ssize(table_.words) - position_, "a count"); }

  // A checked place in a bank: the bank's number, and an offset with room for `size` elements.
  std::pair<int32_t, int64_t> place(bool is_real, int64_t size) {
    const int32_t bank = number(0, std::ssize(table_.banks) - 1, "a bank");
    const int64_t start = word(), stride = word();
    if (!recorder_) return {bank, 0};
    const BankRow& row = table_.banks[bank];
    if (row.is_real != is_real) malformed("bank ", bank, " has the wrong type");
    int64_t offset = 0;
    const bool overflows = __builtin_mul_overflow(stride, iteration_, &offset) ||
                           __builtin_add_overflow(offset, start, &offset);
    if (!is_real && start < row.size && offset >= row.size && row.size > 0) offset %= row.size;
    if (overflows || offset < 0 || offset > row.size - size) {
      malformed("the table reads outside bank ", bank, ", which has ", row.size, " elements");
    }
    return {bank, offset};
  }

  int64_t real(int64_t size) {
    const auto [bank, offset] = place(true, size);
    if (!recorder_) return 0;
    if (bank_slots_.empty()) {
      int64_t slot = first_slot_;
      for (const BankRow& row : table_.banks) {
        bank_slots_.push_back(slot);
        slot += row.is_real ? row.size : 0;
      }
    }
    return bank_slots_[bank] + offset;
  }

  struct Integer {
    int64_t value;
    bool is_literal;
  };

  Integer integer() {
    const int32_t literal = number(-1, INT32_MAX, "an integer");
    if (literal >= 0) return {literal, true};
    const auto [bank, offset] = place(false, 1);
    return {recorder_ ? table_.banks[bank].integers[offset] : 0, false};
  }

  int wire(std::string_view user) {
    const auto [value, is_literal] = integer();
    if (!recorder_) return 0;
    return is_literal ? recorder_->wire_of_index(value, user, site_)
                      : recorder_->wire_of_label(value, user, site_);
  }

  std::vector<int> wires(std::string_view user) {
    std::vector<int> list;
    const int32_t size = count();
    if (recorder_) list.reserve(size);
    for (int32_t i = 0; i < size; ++i) {
      const int value = wire(user);
      if (recorder_) list.push_back(value);
    }
    return list;
  }

  std::vector<int> digits(int highest, std::string_view user, const char* what) {
    std::vector<int> list;
    for (int32_t i = count(); i > 0; --i) {
      const int64_t value = integer().value;
      if (!recorder_) continue;
      if (value < 0 || value > highest) {
        fail_at(site_.text(), user, " has the ", what, " ", value, ", but each must be ",
                highest == 1 ? "0 or 1." : "from 0 to 3.");
      }
      list.push_back(static_cast<int>(value));
    }
    return list;
  }

  void gate() {
    Operation operation;
    operation.gate = number(0, std::ssize(gate_table()) - 1, "a gate");
    const GateInfo& info = gate_table()[operation.gate];
    const bool inverted = operation.inverted = number(0, 1, "inverted");
    operation.wires = wires(info.name);
    operation.digits = digits(info.kind == GateKind::kBasis ? 1 : 3, info.name, "digit");
    operation.controls = wires(info.name);
    operation.control_values = digits(1, info.name, "control value");
    const int32_t terms = count();
    const int64_t reals = reals_of(operation);
    if (recorder_) check_shape(operation, info, terms, reals);

    if (terms == 0 && recorder_) return recorder_->gate(std::move(operation), site_);
    for (int32_t term = 0; term < terms; ++term) {
      const int32_t sign = number(has_angle(info.kind) ? -1 : 1, 1, "a sign");
      if (sign == 0) malformed("the table has 0 for a sign");
      operation.slot = real(reals);
      operation.inverted = inverted != (sign < 0);
      operation.merged = term > 0;
      if (!recorder_) continue;
      if (term + 1 == terms) return recorder_->gate(std::move(operation), site_);
      recorder_->gate(operation, site_);
    }
  }

  static void check_shape(const Operation& operation, const GateInfo& info, int32_t terms,
                          int64_t reals) {
    const auto wires = std::ssize(operation.wires);
    const bool has_digits = info.kind == GateKind::kPauli || info.kind == GateKind::kBasis;
    if (info.wires >= 0 ? wires != info.wires : wires == 0 && !has_digits) {
      malformed(info.name, " has ", wires, " wires");
    }
    if (std::ssize(operation.digits) != (has_digits ? wires : 0) ||
        operation.controls.size() != operation.control_values.size()) {
      malformed(info.name, " has the wrong number of digits or control values");
    }
    if (has_angle(info.kind) ? terms == 0 : terms != (reals > 0)) {
      malformed(info.name, " has ", terms, " parameters");
    }
  }

  void check() {
    const int32_t gate = number(-1, std::ssize(gate_table()) - 1, "a gate");
    const std::string_view user = gate < 0 ? "A measurement" : gate_table()[gate].name;
    const std::vector<int> checked = wires(user);
    if (recorder_) recorder_->check(checked, user, site_);
  }

  void control() {
    const std::vector<int> controls = wires("ctrl");
    const std::vector<int> values = digits(1, "ctrl", "control value");
    if (controls.size() != values.size()) malformed("CONTROL needs one value for each wire");
    if (recorder_) recorder_->begin_control(controls, values);
  }

  void measure(size_t depth) {
    const int measured = wire("measure");
    const bool reset = number(0, 1, "reset");
    const int postselect = number(-1, 1, "postselect");
    if (depth > 0 || position_ != table_.words.size()) malformed("MEASURE is not last");
    if (recorder_) recorder_->measure(measured, reset, postselect, site_);
  }

  PauliTerm pauli_term() {
    PauliTerm term;
    term.slot = real(1);
    for (int32_t i = count(); i > 0; --i) {
      term.wires.push_back(wire("An observable"));
      term.letters.push_back(number(1, 3, "a Pauli letter"));
    }
    return term;
  }

  void readout(Readout::Kind kind) {
    using Kind = Readout::Kind;
    Readout readout;
    readout.kind = kind;
    if (kind == Kind::kExpectation) {
      for (int32_t i = count(); i > 0; --i) readout.terms.push_back(pauli_term());
    } else if (kind == Kind::kMean || kind == Kind::kValueSamples) {
      readout.size = number(0, INT32_MAX, "a size");
      readout.slot = real(readout.size);
    } else if (kind != Kind::kState) {
      readout.wires = wires("A measurement");
    }
    if (kind == Kind::kSparse) {
      const size_t bits = recorder_ ? std::min<size_t>(readout.wires.size(), 31) : 31;
      for (int32_t i = count(); i > 0; --i) {
        readout.rows.push_back(number(0, (int64_t{1} << bits) - 1, "a row"));
        readout.columns.push_back(number(0, (int64_t{1} << bits) - 1, "a column"));
      }
      readout.slot = real(2 * std::ssize(readout.rows));
    }
    if (recorder_) recorder_->readout(std::move(readout), site_);
  }

  void repeat(size_t depth) {
    if (depth >= kDeepestRepeat) malformed("REPEAT nests too deeply");
    const int64_t times = integer().value;
    if (times <= 0 || !recorder_) {
      Recorder* const recorder = std::exchange(recorder_, nullptr);
      block(depth + 1);
      recorder_ = recorder;
      return;
    }
    const size_t body = position_;
    const int64_t outer = iteration_;
    if (outer >= INT64_MAX / times) malformed("REPEAT has too many iterations");
    for (int64_t i = 0; i < times; ++i) {
      if (++iterations_ % 4096 == 0) check_interrupt();
      position_ = body;
      iteration_ = outer * times + i;
      block(depth + 1);
    }
    iteration_ = outer;
  }

  // Runs up to the END_REPEAT of this depth, or at depth 0 to the end.
  void block(size_t depth) {
    while (depth > 0 || position_ < table_.words.size()) {
      const int32_t opcode = word();
      site_ = {table_.sites, number(0, INT32_MAX, "a site")};
      switch (opcode) {
        case kGate:
          gate();
          break;
        case kRepeat:
          repeat(depth);
          break;
        case kEndRepeat:
          if (depth == 0) malformed("END_REPEAT has no REPEAT");
          return;
        case kAdjoint:
          if (recorder_) recorder_->begin_adjoint();
          break;
        case kEndAdjoint:
          if (recorder_) recorder_->end_adjoint();
          break;
        case kControl:
          control();
          break;
        case kEndControl:
          if (recorder_) recorder_->end_control();
          break;
        case kMeasure:
          measure(depth);
          break;
        case kCheck:
          check();
          break;
        default:
          if (opcode < kFirstReadout || opcode > kLastReadout) {
            malformed("the table has ", opcode, " for an opcode");
          }
          readout(static_cast<Readout::Kind>(opcode - kFirstReadout));
      }
    }
  }

  const Table& table_;
  const int64_t first_slot_;
  Recorder* recorder_;
  std::vector<int64_t> bank_slots_;
  size_t position_ = 0;
  int64_t iteration_ = 0;
  uint64_t iterations_ = 0;
  Site site_;
};

}  // namespace

void decode(const Table& table, int64_t first_slot, Recorder& recorder) {
  Decoder(table, first_slot, &recorder).run();
}

}  // namespace ketjit::runtime
