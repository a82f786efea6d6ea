#include "simulators/subspace/amplitudes.hpp"

namespace ketjit::runtime::subspace {

Amplitudes::Amplitudes(std::shared_ptr<const Sector> sector, int planes, int components)
    : sector_(std::move(sector)), planes_(planes), components_(components) {
  Sector::require_room(sector_->charges(), planes * components);
  for (int c = 0; c < components; ++c) {
    buffers_[c] = Buffer(reals() * sizeof(double));
    clear_bytes(buffers_[c].data(), reals() * sizeof(double));
  }
}

Amplitudes::Amplitudes(const Amplitudes& other) : Amplitudes(other.zeros(other.components_)) {
  for (int c = 0; c < components_; ++c) {
    copy_bytes(buffers_[c].data(), other.buffers_[c].data(), reals() * sizeof(double));
  }
}

Amplitudes Amplitudes::vacuum(int components) {
  Amplitudes state(Sector::of({}, 1), 1, components);
  state.add(0, 0, 1);
  return state;
}

void Amplitudes::move_to(const std::shared_ptr<const Sector>& sector, int planes, Wires flips) {
  const bool stays = !flips && sector->charges() == sector_->charges();
  if (stays && planes == planes_) return;
  Amplitudes moved(sector, planes, components_);
  for (int c = 0; c < components_; ++c) {
    if (stays) {
      add_scaled(1, data(c), moved.data(c), std::min(reals(), moved.reals()));
      continue;
    }
    sector_->for_each([&](size_t from, Wires state) {
      const Complex value = get(c, from);
      const size_t to = value == 0.0 ? Sector::kAbsent : sector->index_of(state ^ flips);
      if (to != Sector::kAbsent) moved.add(c, to, value);
    });
  }
  *this = std::move(moved);
}

void Amplitudes::keep_only(int component) {
  std::swap(buffers_[0], buffers_[component]);
  for (int c = 1; c < components_; ++c) buffers_[c] = Buffer();
  components_ = 1;
}

}  // namespace ketjit::runtime::subspace
