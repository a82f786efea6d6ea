// Aligned buffers, from a bounded pool of idle ones.
#pragma once

#include <cstddef>
#include <utility>

namespace ketjit {

// Its contents start undefined.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t bytes);
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~Buffer();

  std::byte* data() const { return data_; }
  double* doubles() const { return reinterpret_cast<double*>(data_); }
  size_t capacity() const { return capacity_; }

 private:
  std::byte* data_ = nullptr;
  size_t capacity_ = 0;
};

// This thread's work area. It is valid until the next call of this or of poll() on the thread.
std::byte* scratch(size_t bytes);

// These use threads where the size warrants it.
void clear_bytes(std::byte* data, size_t bytes);
void copy_bytes(std::byte* to, const std::byte* from, size_t bytes);

void release_idle_buffers();

}  // namespace ketjit
