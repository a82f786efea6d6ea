// Keys for random numbers.
#include <pthread.h>

#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <random>
#include <tuple>

#include "calls/handlers.hpp"
#include "support/limits.hpp"
#include "support/random.hpp"

namespace ketjit::runtime {
namespace {

// All that decides the keys of this process.
class Draws {
 public:
  void add_sequence(int64_t number, int64_t seed) {
    const std::lock_guard lock(mutex_);
    sequences_[number] = {seed};
  }

  Random fresh() { return Random(entropy_).fork(fresh_draws_++); }

  Random seeded(Call::Run run, int64_t seed, int64_t site) {
    const std::lock_guard lock(mutex_);
    return Random(seed).fork(site).fork(history_of(run).draws[{run.device, seed, site}]++);
  }

  // Each run of a program is the next call of the sequence, in whatever order its sites draw.
  Random from_sequence(Call::Run run, int64_t number, int64_t site) {
    std::unique_lock lock(mutex_);
    const auto found = sequences_.find(number);
    if (found == sequences_.end()) return fresh();
    const auto [entry, is_new] = history_of(run).seeds.try_emplace(number);
    if (is_new) entry->second = Random(found->second.seed).fork(found->second.calls++).next();
    const auto seed = static_cast<int64_t>(entry->second);
    lock.unlock();
    return seeded(run, seed, site);
  }

 private:
  struct Sequence {
    int64_t seed = 0;
    uint64_t calls = 0;
  };
  struct History {
    int64_t run = 0;
    std::map<std::tuple<int64_t, int64_t, int64_t>, uint64_t> draws;  // By device, seed and site.
    std::map<int64_t, uint64_t> seeds;                                // By sequence.
  };

  // Only the runs that have drawn most recently are remembered.
  History& history_of(Call::Run run) {
    const auto [entry, is_new] = by_run_.try_emplace(run.id);
    if (is_new) entry->second = recent_.insert(recent_.begin(), {run.id, {}, {}});
    recent_.splice(recent_.begin(), recent_, entry->second);
    if (std::ssize(recent_) > limits::kSeededRuns) {
      by_run_.erase(recent_.back().run);
      recent_.pop_back();
    }
    return recent_.front();
  }

  const uint64_t entropy_ = uint64_t{std::random_device()()} << 32 | std::random_device()();
  std::atomic<uint64_t> fresh_draws_{0};
  std::mutex mutex_;
  std::map<int64_t, Sequence> sequences_;
  std::list<History> recent_;
  std::map<int64_t, std::list<History>::iterator> by_run_;
};

// The child of a fork starts afresh, and knows no sequence, so it repeats none of its parent's
// keys.
Draws& draws() {
  static Draws* own = [] {
    pthread_atfork(nullptr, nullptr, [] { own = new Draws; });
    return new Draws;
  }();
  return *own;
}

Random stream_of(const Call& call) {
  const int64_t seed = call.integer("seed"), site = call.integer("site");
  switch (call.integer("seeded", 0, 2)) {
    case 1:
      return draws().seeded(call.run(), seed, site);
    case 2:
      return draws().from_sequence(call.run(), seed, site);
    default:
      return draws().fresh();
  }
}

}  // namespace

int64_t new_sequence(int64_t seed) {
  static std::atomic<int64_t> count{0};
  const int64_t number = ++count;
  draws().add_sequence(number, seed);
  return number;
}

void draw(const Call& call) {
  Random random = stream_of(call);
  for (int64_t& key : call.result(0, Type::kInt64).all<int64_t>()) {
    key = static_cast<int64_t>(random.next());
  }
}

}  // namespace ketjit::runtime
