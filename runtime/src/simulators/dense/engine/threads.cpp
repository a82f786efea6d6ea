#include "simulators/dense/engine/threads.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "simulators/dense/engine/backend.hpp"
#include "simulators/dense/engine/engine.hpp"
#include "support/control_groups.hpp"

namespace ketjit {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kPollPeriod = 50ms;
// A caller waits this long for its helpers' last tasks before it sleeps: about one wake-up's cost.
constexpr auto kPatience = 100us;

std::atomic<void (*)()> interrupt_check{nullptr};
std::atomic<int> chosen_threads{-1};

int available_cores() {
  static const int limit = int(std::min<double>(control_groups::cores(""), kMaxThreads));
#ifdef __linux__
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return std::min(CPU_COUNT(&set), limit);
#endif
  return std::clamp<int>(std::thread::hardware_concurrency(), 1, limit);
}

struct Loop {
  size_t tasks;
  void (*run)(const void*, size_t);
  const void* context;
  std::atomic<size_t> next{0};
  std::atomic<int> helpers{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  void fail() {
    if (!failed.exchange(true)) error = std::current_exception();
  }
  void work();
};

struct Cancelled {};

thread_local Loop* current_loop = nullptr;
thread_local bool is_helper = false;

void Loop::work() {
  current_loop = this;
  try {
    for (size_t i; !failed && (i = next++) < tasks;) run(context, i);
  } catch (...) {
    fail();
  }
  current_loop = nullptr;
}

// The caller works too, and waits only for tasks that have started. So helpers that get no core
// cost nothing. One loop has the helpers at a time.
class Pool {
 public:
  void run(Loop& loop, int threads) {
    const int seats =
        std::min(threads - ++callers_, int(std::min<size_t>(loop.tasks - 1, threads)));
    const bool shared = seats > 0 && open(loop, seats);
    loop.work();
    if (shared) close(loop);
    --callers_;
  }

 private:
  bool open(Loop& loop, int seats) {
    {
      const std::lock_guard lock(mutex_);
      if (loop_) return false;
      try {
        for (; started_ < seats; ++started_) std::thread([this] { help(); }).detach();
      } catch (const std::exception&) {
        // The loop runs on the threads that there are.
      }
      loop_ = &loop;
      seats_ = seats;
    }
    for (int i = 0; i < seats; ++i) wake_.notify_one();
    return true;
  }

  void close(Loop& loop) {
    std::unique_lock lock(mutex_);
    loop_ = nullptr;
    seats_ = 0;
    lock.unlock();
    for (const auto end = Clock::now() + kPatience; loop.helpers && Clock::now() < end;) {
    }
    while (loop.helpers) {
      lock.lock();
      done_.wait_for(lock, kPollPeriod, [&] { return !loop.helpers; });
      lock.unlock();
      try {
        poll();
      } catch (...) {
        loop.fail();
      }
    }
  }

  void help() {
    is_helper = true;
    std::unique_lock lock(mutex_);
    while (true) {
      wake_.wait(lock, [&] { return seats_ > 0; });
      --seats_;
      Loop& loop = *loop_;
      ++loop.helpers;
      lock.unlock();
      loop.work();
      lock.lock();
      --loop.helpers;
      done_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_, done_;
  Loop* loop_ = nullptr;
  int seats_ = 0, started_ = 0;
  std::atomic<int> callers_{0};
};

}  // namespace

void run_on_pool(size_t tasks, void (*run)(const void*, size_t), const void* context) {
  if (current_loop) {
    for (size_t i = 0; i < tasks; ++i) run(context, i);
    return;
  }
  // Never destroyed, and its threads never joined, so that exit does not wait for work in flight.
  // The child of a fork has none of the threads, so it starts afresh.
  static Pool* pool = [] {
    pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
    return new Pool;
  }();
  Loop loop{tasks, run, context};
  pool->run(loop, thread_count());
  if (loop.error) std::rethrow_exception(loop.error);
}

void poll() {
  if (current_loop && current_loop->failed) throw Cancelled{};
  const auto check = interrupt_check.load();
  if (is_helper || !check) return;
  thread_local Clock::time_point due;
  const auto now = Clock::now();
  if (now < due) return;
  due = now + kPollPeriod;
  check();
}

int thread_count() noexcept try {
  const int chosen = chosen_threads, count = chosen < 0 ? settings().threads : chosen;
  return count ? count : available_cores();
} catch (const std::exception&) {
  return 1;
}

void set_thread_count(int count) noexcept { chosen_threads = std::clamp(count, 0, kMaxThreads); }

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

}  // namespace ketjit
