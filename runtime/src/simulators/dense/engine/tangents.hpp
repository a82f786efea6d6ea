// The memory of a state and its tangents.
#pragma once

#include "simulators/dense/engine/layout.hpp"
#include "simulators/dense/engine/memory.hpp"

namespace ketjit {

class Tangents {
 public:
  // The contents start undefined.
  Tangents(const Layout& layout, int order) : layout_(layout), count_(1 << order) {
    for (int c = 0; c < count_; ++c) {
      buffers_[c] = Buffer(layout.bytes());
      data_[c] = buffers_[c].data();
    }
  }

  // These lie in memory that somebody else owns.
  Tangents(const Layout& layout, int order, const Components& data)
      : layout_(layout), count_(1 << order), data_(data) {}

  const Layout& layout() const { return layout_; }
  int count() const { return count_; }
  const Components& data() const { return data_; }
  Amplitudes amplitudes(int component, int element = 0) const {
    return {layout_, data_[component], element};
  }

  void clear() {
    for (int c = 0; c < count_; ++c) clear_bytes(data_[c], layout_.bytes());
  }

  // Becomes |0...0>.
  void reset() {
    clear();
    for (int element = 0; element < layout_.elements; ++element) amplitudes(0, element).set(0, 1);
  }

  void assign(const Tangents& other) {
    for (int c = 0; c < count_; ++c) copy_bytes(data_[c], other.data_[c], layout_.bytes());
  }

  // Makes that component the state, and drops the others.
  void keep_only(int component) {
    std::swap(buffers_[0], buffers_[component]);
    for (int c = 1; c < count_; ++c) buffers_[c] = Buffer();
    data_ = {buffers_[0].data()};
    count_ = 1;
  }

 private:
  Layout layout_;
  int count_;
  std::array<Buffer, kMaxComponents> buffers_;
  Components data_{};
};

// Calls visit(a, c ^ a) for each way of sharing the directions of c between two factors.
template <typename Visit>
void for_each_split(int c, Visit visit) {
  for (int a = 0; a <= c; ++a) {
    if ((a & c) == a) visit(a, c ^ a);
  }
}

}  // namespace ketjit
