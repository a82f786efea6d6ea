#include "walk/path.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "tape/decoder.hpp"

namespace ketjit::runtime {

double* Segment::gradient(int component) {
  gradients[component].resize(values.size());
  return gradients[component].data();
}

Path::Path(const Settings& settings, std::function<void()> on_growth)
    : settings_(settings), recorder_(settings, std::move(on_growth)) {}

bool Path::holds(int64_t depth, int outcome) const {
  return depth >= first_depth_ && depth < first_depth_ + std::ssize(segments_) &&
         (depth == 0 || outcomes_[depth - 1] == (outcome == 1));
}

void Path::count(const Segment& segment, int sign) {
  // A segment itself is as large as a few operations.
  closed_operations_ += sign * (std::ssize(segment.circuit->operations) + 4);
  closed_reals_ += sign * segment.values.size();
}

void Path::branch(int64_t depth, const Measurement* after, int outcome) {
  while (!segments_.empty() && first_depth_ + std::ssize(segments_) > depth) {
    count(segments_.back(), -1);
    segments_.pop_back();
  }
  if (segments_.empty()) first_depth_ = depth;
  const int64_t offset = segments_.empty() ? 0 : segments_.back().end_offset;
  segments_.emplace_back(settings_.order).end_offset = offset;
  outcomes_.resize(depth);
  if (depth > 0) outcomes_.back() = outcome == 1;
  measurements_seen_ = running_ ? depth : 0;
  running_ = true;
  recorder_.restart(after, outcome);
}

void Path::append(std::span<const BankRow> banks) {
  Segment& segment = segments_.back();
  const int64_t first = segment.values.size() + (banks[0].is_real ? banks[0].size : 0);
  segment.values.append(banks);
  const int64_t size = segment.values.size() - first;
  if (settings_.pull && size > 0) segment.stretches.push_back({segment.end_offset, first, size});
  segment.end_offset += size;
}

void Path::close(std::shared_ptr<const Circuit> circuit) {
  Segment& segment = segments_.back();
  segment.circuit = std::move(circuit);
  count(segment, 1);
  check_values(*segment.circuit, segment.values);
}

bool Path::record(const Table& table) {
  const int64_t first_slot = segments_.back().values.size();
  append(table.banks);
  decode(table, first_slot, recorder_);
  if (!recorder_.circuit().measurement) return false;
  close(std::make_shared<Circuit>(recorder_.finish()));
  return true;
}

void Path::end_run() {
  if (is_retracing()) {
    fail(
        "The circuit took another way when it ran again with the same measurement outcomes. "
        "Callbacks inside it must be pure.");
  }
  running_ = false;
  close(std::make_shared<Circuit>(recorder_.finish()));
}

void Path::end_run(std::shared_ptr<const Circuit> circuit, std::span<const BankRow> banks) {
  running_ = false;
  append(banks);
  close(std::move(circuit));
}

int Path::outcome(int64_t index) const {
  if (index < 0 || index >= std::ssize(outcomes_)) {
    malformed("the branch has ", outcomes_.size(), " outcomes, and none at ", index);
  }
  return outcomes_[index];
}

bool Path::has_gradient(int64_t from_depth) const {
  if (!settings_.pull) return false;
  for (int64_t depth = from_depth; depth < std::ssize(segments_); ++depth) {
    for (const std::vector<double>& gradient : segments_[depth].gradients) {
      if (std::ranges::any_of(gradient, [](double value) { return value != 0; })) return true;
    }
  }
  return false;
}

void Path::read_gradient(int component, int64_t offset, std::span<double> out) const {
  const int64_t size = std::ssize(out);
  if (offset < 0 || offset > segments_.back().end_offset - size) {
    malformed("the branch has ", segments_.back().end_offset, " reals, and not ", size, " from ",
              offset, " on");
  }
  for (int64_t done = 0; done < size;) {
    const int64_t at = offset + done;
    const Segment& segment = *std::ranges::upper_bound(segments_, at, {}, &Segment::end_offset);
    const Segment::Stretch& stretch =
        std::ranges::upper_bound(segment.stretches, at, {}, &Segment::Stretch::offset)[-1];
    const int64_t count = std::min(size - done, stretch.offset + stretch.size - at);
    const std::vector<double>& gradient = segment.gradients[component];
    if (gradient.empty()) {
      std::fill_n(&out[done], count, 0.0);
    } else {
      std::copy_n(&gradient[stretch.slot + at - stretch.offset], count, &out[done]);
    }
    done += count;
  }
}

void Path::clear_gradient() {
  for (Segment& segment : segments_) {
    for (std::vector<double>& gradient : segment.gradients) gradient.clear();
  }
}

std::pair<Circuit, Values> Path::joined(int64_t depth) const {
  Circuit circuit;
  Values values(settings_.order);
  for (int64_t i = 0; i <= depth; ++i) {
    const Segment& segment = segments_[i];
    for (const Operation& operation : segment.circuit->operations) {
      circuit.operations.push_back(operation);
      if (reals_of(operation) > 0) circuit.operations.back().slot += values.size();
    }
    for (Readout readout : segment.circuit->readouts) {
      readout.slot += values.size();
      for (PauliTerm& term : readout.terms) term.slot += values.size();
      circuit.readouts.push_back(std::move(readout));
    }
    values.append(segment.values);
  }
  return {std::move(circuit), std::move(values)};
}

int64_t Path::operations() const {
  return closed_operations_ + std::ssize(recorder_.circuit().operations);
}

int64_t Path::reals() const {
  const bool is_open = !segments_.empty() && !segments_.back().circuit;
  return closed_reals_ + (is_open ? segments_.back().values.size() : 0);
}

void Path::forget() {
  while (!segments_.empty() && segments_.front().circuit) {
    count(segments_.front(), -1);
    segments_.pop_front();
    ++first_depth_;
  }
}

}  // namespace ketjit::runtime
