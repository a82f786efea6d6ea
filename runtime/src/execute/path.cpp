#include "execute/path.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace ketjit::runtime {

double* Segment::gradient(int component) {
  gradients[component].resize(values.size());
  return gradients[component].data();
}

bool Path::holds(int64_t depth, int outcome) const {
  return depth >= first_depth_ && depth < first_depth_ + std::ssize(segments_) &&
         (depth == 0 || outcomes_[depth - 1] == (outcome == 1));
}

void Path::count(const Segment& segment, int sign) {
  // A segment itself is as large as a few operations.
  closed_operations_ += sign * (std::ssize(segment.stretch->operations) + 4);
  closed_reals_ += sign * segment.values.size();
  if (segment.cursor) closed_reals_ += sign * segment.cursor->registers.words();
}

void Path::branch(int64_t depth, std::shared_ptr<const Measurement> after, int outcome) {
  while (!segments_.empty() && first_depth_ + std::ssize(segments_) > depth) {
    count(segments_.back(), -1);
    segments_.pop_back();
  }
  if (segments_.empty()) first_depth_ = depth;
  const int64_t offset = segments_.empty() ? 0 : segments_.back().end_offset;
  Segment& segment = segments_.emplace_back(setup_.order);
  segment.first_offset = segment.end_offset = offset;
  outcomes_.resize(depth);
  if (depth > 0) outcomes_.back() = outcome == 1;
  recorder_.restart(std::move(after), outcome);
}

void Path::close() { close(std::make_shared<Stretch>(recorder_.finish())); }

void Path::close(std::shared_ptr<const Stretch> stretch) {
  Segment& segment = segments_.back();
  segment.stretch = std::move(stretch);
  std::ranges::sort(segment.windows, {}, [](auto& one) { return std::pair(one.offset, one.slot); });
  for (const Window& window : segment.windows) {
    segment.widest_window = std::max(segment.widest_window, window.size);
  }
  count(segment, 1);
  check_values(*segment.stretch, segment.values);
}

bool Path::has_gradient(int64_t from_depth) const {
  if (!setup_.pull) return false;
  for (int64_t depth = from_depth; depth < std::ssize(segments_); ++depth) {
    for (const std::vector<double>& gradient : segments_[depth].gradients) {
      if (std::ranges::any_of(gradient, [](double value) { return value != 0; })) return true;
    }
  }
  return false;
}

void Path::add_gradient(int component, int64_t offset, std::span<double> out) const {
  if (offset < 0 || offset > segments_.back().end_offset - std::ssize(out)) {
    malformed("the branch has ", segments_.back().end_offset, " reals, and not ", out.size(),
              " from ", offset, " on");
  }
  const int64_t end = offset + std::ssize(out);
  for (auto segment = std::ranges::upper_bound(segments_, offset, {}, &Segment::end_offset);
       segment != segments_.end() && segment->first_offset < end; ++segment) {
    const std::vector<double>& gradient = segment->gradients[component];
    if (gradient.empty()) continue;
    const std::vector<Window>& windows = segment->windows;
    for (auto window = std::ranges::upper_bound(windows, offset - segment->widest_window, {},
                                                &Window::offset);
         window != windows.end() && window->offset < end; ++window) {
      const int64_t stop = std::min(end, window->offset + window->size);
      for (int64_t at = std::max(offset, window->offset); at < stop; ++at) {
        out[at - offset] += gradient[window->slot + at - window->offset];
      }
    }
  }
}

void Path::clear_gradient() {
  for (Segment& segment : segments_) {
    for (std::vector<double>& gradient : segment.gradients) gradient.clear();
  }
}

std::pair<Stretch, Values> Path::joined(int64_t depth) const {
  Stretch whole;
  Values values(setup_.order);
  for (int64_t i = 0; i <= depth; ++i) {
    const Segment& segment = segments_[i];
    append_moved(segment.stretch->operations, values.size(), whole.operations);
    for (Readout readout : segment.stretch->readouts) {
      readout.slot += values.size();
      for (PauliTerm& term : readout.terms) term.slot += values.size();
      whole.readouts.push_back(std::move(readout));
    }
    values.append(segment.values);
  }
  return {std::move(whole), std::move(values)};
}

int64_t Path::operations() const {
  return closed_operations_ + std::ssize(recorder_.stretch().operations);
}

int64_t Path::reals() const {
  const bool is_open = !segments_.empty() && !segments_.back().stretch;
  return closed_reals_ + (is_open ? segments_.back().values.size() : 0);
}

void Path::forget() {
  while (!segments_.empty() && segments_.front().stretch) {
    count(segments_.front(), -1);
    segments_.pop_front();
    ++first_depth_;
  }
}

}  // namespace ketjit::runtime
