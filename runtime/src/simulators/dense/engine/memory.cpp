#include "simulators/dense/engine/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "simulators/dense/engine/threads.hpp"
#include "support/error.hpp"

namespace ketjit {
namespace {

constexpr size_t kAlignment = 128;
constexpr size_t kHugePage = size_t{1} << 21;
constexpr size_t kIdleBytes = size_t{576} << 20;
constexpr size_t kIdleCount = 64;

struct Allocation {
  std::byte* data;
  size_t bytes;
};

std::byte* allocate(size_t bytes) {
  if (bytes < kHugePage) return static_cast<std::byte*>(std::aligned_alloc(kAlignment, bytes));
  void* mapped =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const size_t lead = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  std::byte* data = static_cast<std::byte*>(mapped) + lead;
  if (lead) munmap(mapped, lead);
  munmap(data + bytes, kHugePage - lead);
#ifdef MADV_HUGEPAGE
  madvise(data, bytes, MADV_HUGEPAGE);
#endif
  return data;
}

void deallocate(Allocation allocation) {
  if (allocation.bytes < kHugePage) {
    std::free(allocation.data);
  } else {
    munmap(allocation.data, allocation.bytes);
  }
}

class BufferPool {
 public:
  BufferPool() { idle_.reserve(kIdleCount + 1); }

  std::byte* take(size_t bytes) {
    {
      const std::lock_guard lock(mutex_);
      for (size_t i = idle_.size(); i--;) {
        if (idle_[i].bytes == bytes) return remove(i).data;
      }
      // Idle memory makes way for new memory, so that it does not add to the peak.
      if (bytes > 2 * kHugePage) shrink(bytes_ - std::min(bytes_, bytes));
    }
    return allocate(bytes);
  }

  void give(Allocation allocation) {
    if (allocation.bytes > kIdleBytes) return deallocate(allocation);
    const std::lock_guard lock(mutex_);
    idle_.push_back(allocation);
    bytes_ += allocation.bytes;
    shrink(kIdleBytes);
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    shrink(0);
  }

 private:
  Allocation remove(size_t i) {
    const Allocation allocation = idle_[i];
    idle_.erase(idle_.begin() + i);
    bytes_ -= allocation.bytes;
    return allocation;
  }

  void shrink(size_t limit) {
    while (bytes_ > limit || idle_.size() > kIdleCount) deallocate(remove(0));
  }

  std::mutex mutex_;
  std::vector<Allocation> idle_;  // The oldest comes first.
  size_t bytes_ = 0;
};

// Never destroyed, since other threads may still be working while the process exits.
BufferPool& pool() {
  static BufferPool* const instance = new BufferPool;
  return *instance;
}

template <typename Work>
void in_slices(size_t bytes, Work work) {
  if (bytes <= kHugePage) return work(0, bytes);
  parallel_for((bytes + kHugePage - 1) / kHugePage, true, [&](size_t i) {
    poll();
    work(i * kHugePage, std::min(kHugePage, bytes - i * kHugePage));
  });
}

}  // namespace

Buffer::Buffer(size_t bytes) {
  if (!bytes) return;
  capacity_ = bytes < kHugePage ? std::bit_ceil(std::max(bytes, kAlignment))
                                : (bytes + kHugePage - 1) / kHugePage * kHugePage;
  data_ = pool().take(capacity_);
  if (!data_) {
    char text[96];
    std::snprintf(text, sizeof text, "Out of memory: the simulator could not get %.2f GiB more.",
                  double(bytes) / (1 << 30));
    throw runtime::Failure(runtime::Fault::kMemory, text);
  }
}

Buffer::~Buffer() {
  if (data_) pool().give({data_, capacity_});
}

std::byte* scratch(size_t bytes) {
  thread_local Buffer buffer;
  if (buffer.capacity() < bytes) buffer = Buffer(bytes);
  return buffer.data();
}

void clear_bytes(std::byte* data, size_t bytes) {
  if (bytes)
    in_slices(bytes, [&](size_t first, size_t size) { std::memset(data + first, 0, size); });
}

void copy_bytes(std::byte* to, const std::byte* from, size_t bytes) {
  in_slices(bytes, [&](size_t first, size_t size) { std::memcpy(to + first, from + first, size); });
}

void release_idle_buffers() { pool().clear(); }

}  // namespace ketjit
