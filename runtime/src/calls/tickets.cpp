#include "calls/tickets.hpp"

#include <map>
#include <mutex>

#include "support/limits.hpp"

namespace ketjit {
namespace {

struct Store {
  std::mutex mutex;
  std::map<int64_t, KeptStates> by_ticket;
  int64_t last_ticket = 0;
};

Store& store() {
  static auto* const instance = new Store;
  return *instance;
}

double bytes_of(const KeptStates& kept) {
  const double row = bytes_needed(kept.reg, 0, false) + 8.0 * double(kept.values[0].size());
  return row * static_cast<double>(kept.states.size());
}

}  // namespace

int64_t keep_states(KeptStates kept) {
  Store& all = store();
  const std::lock_guard lock(all.mutex);
  double bytes = bytes_of(kept);
  for (const auto& [ticket, other] : all.by_ticket) bytes += bytes_of(other);
  while (!all.by_ticket.empty() &&
         (bytes > limits::kTicketBytes || std::ssize(all.by_ticket) >= limits::kTickets)) {
    bytes -= bytes_of(all.by_ticket.begin()->second);
    all.by_ticket.erase(all.by_ticket.begin());
  }
  all.by_ticket.emplace(++all.last_ticket, std::move(kept));
  return all.last_ticket;
}

std::vector<State> redeem_states(int64_t ticket, const KeptStates& expected) {
  std::unique_lock lock(store().mutex);
  const auto node = store().by_ticket.extract(ticket);
  lock.unlock();
  if (!node) return {};
  KeptStates& kept = node.mapped();
  const bool same_circuit =
      kept.decoded == expected.decoded ||
      kept.decoded->circuit.operations == expected.decoded->circuit.operations;
  if (!same_circuit || kept.reg != expected.reg || kept.values != expected.values) return {};
  return std::move(kept.states);
}

void release_tickets() {
  const std::lock_guard lock(store().mutex);
  store().by_ticket.clear();
}

}  // namespace ketjit
