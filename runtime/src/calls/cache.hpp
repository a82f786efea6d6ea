// Shared values that are kept for later calls. The least recently used make room.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace ketjit::runtime {

template <typename Value>
class Cache {
 public:
  Cache(int64_t most_values, int64_t most_bytes)
      : most_values_(most_values), most_bytes_(most_bytes) {}

  // A value with this hash that `matches`, or null.
  std::shared_ptr<const Value> find(uint64_t hash, auto matches) {
    const std::lock_guard lock(mutex_);
    for (auto [found, end] = index_.equal_range(hash); found != end; ++found) {
      if (!matches(*found->second->value)) continue;
      entries_.splice(entries_.begin(), entries_, found->second);
      return found->second->value;
    }
    return nullptr;
  }

  // It stays for now, whatever its size.
  void insert(uint64_t hash, std::shared_ptr<const Value> value, int64_t bytes) {
    const std::lock_guard lock(mutex_);
    while (!entries_.empty() &&
           (bytes_ + bytes > most_bytes_ || std::ssize(entries_) >= most_values_)) {
      drop_oldest();
    }
    bytes_ += bytes;
    entries_.push_front({hash, std::move(value), bytes});
    index_.emplace(hash, entries_.begin());
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    index_.clear();
    entries_.clear();
    bytes_ = 0;
  }

 private:
  struct Entry {
    uint64_t hash;
    std::shared_ptr<const Value> value;
    int64_t bytes;
  };

  void drop_oldest() {
    auto found = index_.equal_range(entries_.back().hash).first;
    while (&*found->second != &entries_.back()) ++found;
    index_.erase(found);
    bytes_ -= entries_.back().bytes;
    entries_.pop_back();
  }

  const int64_t most_values_, most_bytes_;
  std::mutex mutex_;
  std::list<Entry> entries_;  // The most recently used comes first.
  std::unordered_multimap<uint64_t, typename std::list<Entry>::iterator> index_;
  int64_t bytes_ = 0;
};

}  // namespace ketjit::runtime
