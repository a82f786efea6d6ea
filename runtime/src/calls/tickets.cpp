#include "calls/tickets.hpp"

#include <map>
#include <mutex>

#include "support/limits.hpp"

namespace ketjit::runtime {
namespace {

struct Kept {
  Origin origin;
  State state;
};

struct Store {
  std::mutex mutex;
  std::map<int64_t, Kept> by_ticket;
  int64_t last_ticket = 0;
};

Store& store() {
  static auto* const instance = new Store;
  return *instance;
}

double bytes_of(const Kept& kept) {
  return bytes_needed(kept.origin.reg, 0, false) + 8.0 * double(kept.origin.values.size());
}

}  // namespace

int64_t keep_state(Origin origin, State state) {
  Kept kept{std::move(origin), std::move(state)};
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

std::optional<State> redeem_state(int64_t ticket, const Origin& expected) {
  std::unique_lock lock(store().mutex);
  const auto node = store().by_ticket.extract(ticket);
  lock.unlock();
  if (!node) return {};
  const Origin& origin = node.mapped().origin;
  const bool same_circuit =
      origin.decoded == expected.decoded ||
      origin.decoded->circuit.operations == expected.decoded->circuit.operations;
  if (!same_circuit || origin.reg != expected.reg || origin.values != expected.values) return {};
  return std::move(node.mapped().state);
}

void release_tickets() {
  const std::lock_guard lock(store().mutex);
  store().by_ticket.clear();
}

}  // namespace ketjit::runtime
