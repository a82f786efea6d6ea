#include "calls/held_faults.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <random>
#include <string>

#include "support/error.hpp"

namespace ketjit::runtime {
namespace {

struct Held {
  int depth = 0;
  int32_t code = 0;  // Of the first fault, or 0.
  std::string message;
};

struct Holders {
  std::mutex mutex;
  std::map<Call::Run, Held> runs;
  std::atomic<int> faults{0};
};

// Never destroyed, since XLA's threads may outlive the interpreter.
Holders& holders() {
  static auto* const instance = new Holders;
  return *instance;
}

// The caller has the lock.
void forget(Call::Run run) {
  if (const auto node = holders().runs.extract(run); node && node.mapped().code) --holders().faults;
}

// The longest start of a text that fits, and splits no character of UTF-8.
std::string_view shortened(std::string_view text, size_t size) {
  while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;
  return text.substr(0, size);
}

}  // namespace

void start_holding(const Call& call) {
  clear_results(call);
  const std::lock_guard lock(holders().mutex);
  ++holders().runs[call.run()].depth;
}

// A report is the fault's code, and then its message, which zeros end.
void stop_holding(const Call& call) {
  const std::span<int32_t> report = call.result(0, Type::kInt32).all<int32_t>();
  if (report.empty()) malformed("a report has no room");
  clear_results(call);
  const std::lock_guard lock(holders().mutex);
  Held& held = holders().runs[call.run()];
  const std::string_view text = shortened(held.message, report.subspan(1).size_bytes());
  report[0] = held.code;
  std::ranges::copy(text, reinterpret_cast<char*>(report.data() + 1));
  if (--held.depth <= 0) forget(call.run());
}

void raise_first(const Call& call) {
  const CallBuffer reports = call.operand(0, Type::kInt32);
  for (int64_t device = 0; reports.size > 0 && device < reports.rows; ++device) {
    const std::span<const int32_t> report = reports.row<const int32_t>(device);
    if (report[0] == 0) continue;
    const std::string_view room(reinterpret_cast<const char*>(report.data() + 1),
                                report.subspan(1).size_bytes());
    const std::lock_guard lock(holders().mutex);
    forget(call.run());
    fail_with(static_cast<Fault>(report[0]), "", room.substr(0, room.find('\0')));
  }
  clear_results(call);
}

bool hold_fault(Call::Run run, Fault fault, std::string_view message) {
  const std::lock_guard lock(holders().mutex);
  const auto found = holders().runs.find(run);
  if (found == holders().runs.end()) return false;
  if (Held& held = found->second; held.code == 0) {
    held.code = static_cast<int32_t>(fault);
    held.message = message;
    ++holders().faults;
  }
  return true;
}

bool holds_fault(Call::Run run) {
  if (holders().faults == 0) return false;
  const std::lock_guard lock(holders().mutex);
  const auto found = holders().runs.find(run);
  return found != holders().runs.end() && found->second.code != 0;
}

void clear_results(const Call& call) {
  for (int64_t i = 0; i < call.results(); ++i) {
    const CallBuffer result = call.result(i);
    bool in_place = false;
    for (int64_t k = 0; k < call.operands(); ++k) {
      const CallBuffer operand = call.operand(k);
      in_place |= operand.data == result.data && operand.size == result.size;
    }
    if (in_place || result.size == 0 || result.type == Type::kOther) continue;
    const bool wide = result.type == Type::kReal || result.type == Type::kInt64;
    std::memset(result.data, 0, result.size * (wide ? 8 : 4));
  }
}

void invent_outcome(const Call& call) {
  thread_local std::minstd_rand random;
  if (call.results() != 2 || call.result(1).type != Type::kInt64) return;
  std::ranges::fill(call.result(1).all<int64_t>(), random() >> 16 & 1);
}

}  // namespace ketjit::runtime
