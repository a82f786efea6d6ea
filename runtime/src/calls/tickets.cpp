#include "calls/tickets.hpp"

#include <map>
#include <mutex>

#include "support/limits.hpp"

namespace ketjit::runtime {
namespace {

struct Kept {
  Origin origin;
  std::shared_ptr<SimulatedState> state;
  double bytes;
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

}  // namespace

int64_t keep_state(Origin origin, std::shared_ptr<SimulatedState> state, double state_bytes) {
  const double own_bytes = state_bytes + 8.0 * static_cast<double>(origin.values.size());
  Kept kept{std::move(origin), std::move(state), own_bytes};
  Store& all = store();
  const std::lock_guard lock(all.mutex);
  double bytes = kept.bytes;
  for (const auto& [ticket, other] : all.by_ticket) bytes += other.bytes;
  while (!all.by_ticket.empty() &&
         (bytes > limits::kTicketBytes || std::ssize(all.by_ticket) >= limits::kTickets)) {
    bytes -= all.by_ticket.begin()->second.bytes;
    all.by_ticket.erase(all.by_ticket.begin());
  }
  all.by_ticket.emplace(++all.last_ticket, std::move(kept));
  return all.last_ticket;
}

std::shared_ptr<SimulatedState> redeem_state(int64_t ticket, const Origin& expected) {
  std::unique_lock lock(store().mutex);
  const auto node = store().by_ticket.extract(ticket);
  lock.unlock();
  if (!node) return {};
  const Origin& origin = node.mapped().origin;
  const bool same_circuit =
      origin.unrolled == expected.unrolled ||
      origin.unrolled->stretch.operations == expected.unrolled->stretch.operations;
  const bool same_simulator = origin.simulator == expected.simulator &&
                              origin.wires == expected.wires && origin.single == expected.single;
  if (!same_circuit || !same_simulator || origin.values != expected.values) return {};
  return std::move(node.mapped().state);
}

void release_tickets() {
  const std::lock_guard lock(store().mutex);
  store().by_ticket.clear();
}

}  // namespace ketjit::runtime
