// Keys for random numbers.
#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <random>

#include "calls/handlers.hpp"
#include "support/limits.hpp"
#include "support/random.hpp"

namespace ketjit::runtime {
namespace {

// How often each site has drawn, in the runs that have drawn most recently.
class DrawCounts {
 public:
  uint64_t next(Call::Run run, int64_t seed, int64_t site) {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = by_run_.try_emplace(run);
    if (is_new) entry->second = recent_.insert(recent_.begin(), {run, {}});
    recent_.splice(recent_.begin(), recent_, entry->second);
    if (std::ssize(recent_) > limits::kSeededRuns) {
      by_run_.erase(recent_.back().first);
      recent_.pop_back();
    }
    return recent_.front().second[{seed, site}]++;
  }

 private:
  using Runs = std::list<std::pair<Call::Run, std::map<std::pair<int64_t, int64_t>, uint64_t>>>;

  std::mutex mutex_;
  Runs recent_;
  std::map<Call::Run, Runs::iterator> by_run_;
};

Random fresh_stream() {
  static const uint64_t entropy = uint64_t{std::random_device()()} << 32 | std::random_device()();
  static std::atomic<uint64_t> draws{0};
  return Random(entropy).fork(draws++);
}

Random seeded_stream(const Call& call) {
  static auto* const counts = new DrawCounts;
  const int64_t seed = call.integer("seed"), site = call.integer("site");
  return Random(seed).fork(site).fork(counts->next(call.run(), seed, site));
}

}  // namespace

void draw(const Call& call) {
  Random random = call.integer("seeded", 0, 1) ? seeded_stream(call) : fresh_stream();
  for (int64_t& key : call.result(0, Type::kInt64).all<int64_t>()) {
    key = static_cast<int64_t>(random.next());
  }
}

}  // namespace ketjit::runtime
