#include "simulators/dense/engine/plan.hpp"

#include <algorithm>
#include <list>
#include <unordered_map>

#include "simulators/dense/engine/memory.hpp"
#include "simulators/dense/engine/planner/planner.hpp"

namespace ketjit {
namespace {

// A hash of a circuit's structure, and an estimate of its plan's memory.
class Digest {
 public:
  Digest(const Register& reg, std::span<const Operation> operations,
         std::span<const Readout> readouts) {
    add(reg.wires * 4 + reg.mixed * 2 + reg.single);
    for (const Operation& op : operations) {
      add(uint64_t(op.slot) << 10 ^ uint64_t(op.gate) << 2 ^ op.inverted << 1 ^ op.merged);
      add(std::bit_cast<uint64_t>(op.scale));
      add(op.wires, op.digits, op.controls, op.control_values);
      bytes += reg.mixed ? 1400 : 800;
    }
    for (const Readout& readout : readouts) {
      add(uint64_t(readout.slot) << 32 ^ uint64_t(readout.size) << 4 ^ uint64_t(readout.kind));
      add(uint64_t(readout.later));
      add(readout.wires, readout.rows, readout.columns);
      for (const PauliTerm& term : readout.terms) {
        add(uint64_t(term.slot));
        add(term.wires, term.letters);
      }
      bytes += 256 * (1 + readout.terms.size());
    }
  }

  uint64_t hash = 0;
  size_t bytes = 2048;

 private:
  void add(uint64_t word) { hash = (std::rotl(hash, 23) ^ word) * 0x9e3779b97f4a7c15; }

  template <typename... Lists>
  void add(const std::vector<int>& list, const Lists&... others) {
    uint64_t word = list.size();
    for (int item : list) word = word * 131 + uint64_t(item);
    add(word);
    bytes += list.size() * sizeof(int);
    (add(others), ...);
  }
};

// The least recently used plans go first, though the latest stays whatever its size.
class Cache {
 public:
  std::shared_ptr<const Plan> find(uint64_t hash) {
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(hash);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->plan;
  }

  void insert(const Digest& digest, std::shared_ptr<const Plan> plan) {
    const std::lock_guard lock(mutex_);
    if (const auto found = index_.find(digest.hash); found != index_.end()) erase(found->second);
    entries_.push_front({digest, std::move(plan)});
    index_[digest.hash] = entries_.begin();
    bytes_ += digest.bytes;
    while (entries_.size() > 1 && (bytes_ > kMaxBytes || entries_.size() > kMaxPlans)) {
      erase(std::prev(entries_.end()));
    }
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    while (!entries_.empty()) erase(entries_.begin());
  }

 private:
  static constexpr size_t kMaxBytes = size_t{64} << 20, kMaxPlans = 1024;

  struct Entry {
    Digest digest;
    std::shared_ptr<const Plan> plan;
  };

  void erase(std::list<Entry>::iterator entry) {
    bytes_ -= entry->digest.bytes;
    index_.erase(entry->digest.hash);
    entries_.erase(entry);
  }

  std::mutex mutex_;
  std::list<Entry> entries_;
  std::unordered_map<uint64_t, std::list<Entry>::iterator> index_;
  size_t bytes_ = 0;
};

// Never destroyed, since other threads may still be working while the process exits.
Cache& cache() {
  static Cache* const instance = new Cache;
  return *instance;
}

}  // namespace

const Schedule& Plan::schedule(bool batched) const {
  const std::lock_guard lock(mutex_);
  std::optional<Schedule>& schedule = schedules_[batched];
  if (!schedule) schedule = make_schedule(Layout(reg, batched), operations, readouts);
  return *schedule;
}

std::shared_ptr<const Plan> make_plan(const Register& reg, std::span<const Operation> operations,
                                      std::span<const Readout> readouts) {
  const Digest digest(reg, operations, readouts);
  std::shared_ptr<const Plan> plan = cache().find(digest.hash);
  if (plan && plan->reg == reg && std::ranges::equal(plan->operations, operations) &&
      std::ranges::equal(plan->readouts, readouts)) {
    return plan;
  }
  plan = std::make_shared<const Plan>(reg, operations, readouts);
  cache().insert(digest, plan);
  return plan;
}

void release_caches() {
  cache().clear();
  release_idle_buffers();
}

}  // namespace ketjit
