#include "support/interrupt.hpp"

#include <signal.h>

#include <array>
#include <atomic>

#include "support/clock.hpp"
#include "support/error.hpp"

namespace ketjit::runtime {
namespace {

using Handler = void (*)(int);

std::atomic<uint32_t> signals{0};
std::atomic<bool> stopped{false};
std::atomic<Handler> interpreter_handler{nullptr};
std::atomic<bool (*)()> asks_program{nullptr};
std::atomic<int64_t> next_look{0};

// XLA moves a run between threads. So the count of signals at its start is kept here, in the low
// half of a word whose high half is the run.
std::array<std::atomic<uint64_t>, 256> starts;

struct Work {
  bool has_run = false;
  uint32_t run = 0;
  uint32_t start = 0;
  bool is_excused = false;  // The program has handled one signal itself.
};
thread_local Work work;

void on_signal(int number) {
  signals.fetch_add(1, std::memory_order_relaxed);
  interpreter_handler.load()(number);
}

// Python puts its handler back whenever a program sets one, as notebooks do for every cell. Any
// other handler is left alone, since it may lead back here.
void keep_handler_in_place() {
  const int64_t now = coarse_milliseconds();
  if (now < next_look.load(std::memory_order_relaxed) || !asks_program.load()) return;
  next_look.store(now + 5, std::memory_order_relaxed);
  struct sigaction action{};
  if (sigaction(SIGINT, nullptr, &action) != 0 || (action.sa_flags & SA_SIGINFO)) return;
  const Handler found = action.sa_handler;
  if (found == SIG_DFL || found == SIG_IGN || found == on_signal) return;
  Handler known = nullptr;
  if (!interpreter_handler.compare_exchange_strong(known, found) && known != found) return;
  action.sa_handler = on_signal;
  sigaction(SIGINT, &action, nullptr);
}

}  // namespace

void work_for_run(int64_t id) {
  const auto run = static_cast<uint32_t>(id);
  if (work.has_run && work.run == run) return;
  std::atomic<uint64_t>& slot = starts[run % starts.size()];
  uint64_t entry = slot.load(std::memory_order_relaxed);
  if (entry >> 32 != run || entry == 0) {
    entry = uint64_t{run} << 32 | signals.load(std::memory_order_relaxed);
    slot.store(entry, std::memory_order_relaxed);
  }
  work = {true, run, static_cast<uint32_t>(entry), false};
}

void check_interrupt() {
  if (stopped.load(std::memory_order_relaxed)) fail_on_interrupt();
  keep_handler_in_place();
  Work& mine = work;
  const uint32_t count = signals.load(std::memory_order_relaxed) - mine.start;
  if (count == 0 || !mine.has_run || (count == 1 && mine.is_excused)) return;
  if (const auto ask = asks_program.load(); count == 1 && ask && !ask()) {
    mine.is_excused = true;
    return;
  }
  fail_on_interrupt();
}

void watch_interrupts(bool (*stops_program)()) {
  asks_program = stops_program;
  keep_handler_in_place();
}

void stop_all_runs() { stopped = true; }

}  // namespace ketjit::runtime
