// The circuit is cut into a few segments. A tangent state starts from the state before the first
// segment that its direction moves, goes with it to the last, and goes on alone. No unitary gate
// after the last that any direction of a block moves can change the block, so those are left out.
#include "execute/metric.hpp"

#include <algorithm>
#include <set>

#include "execute/gram.hpp"
#include "program/stretch.hpp"
#include "simulators/dense/engine/memory.hpp"
#include "simulators/dense/engine/threads.hpp"
#include "support/error.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

constexpr size_t kSegments = 10;
// Tangents take a thread each, unless a state is large enough to use them all.
constexpr double kLargestStateForAThread = 1 << 23;
constexpr double kFewestHeldStates = 8;
constexpr double kSpareStates = 6;  // Those that walk the circuit, and the two for its phase.

// Of operations or of segments. It is empty at first.
struct Range {
  size_t first = SIZE_MAX, end = 0;

  void include(const Range& other) {
    first = std::min(first, other.first);
    end = std::max(end, other.end);
  }
  bool is_empty() const { return first >= end; }
};

double bytes_of(const RealView& view) { return double(view.size) * (view.single ? 4 : 8); }

// The state times i. A real state has no overlap with that.
template <typename Real>
void write_turned(const RealView& view, std::byte* out) {
  const auto* from = static_cast<const Real*>(view.data);
  auto* to = reinterpret_cast<Real*>(out);
  if (view.run == 0) return clear_bytes(out, view.size * sizeof(Real));
  for (size_t start = 0; start < view.size; start += 2 * view.run) {
    for (size_t i = start; i < start + view.run; ++i) {
      to[i] = -from[i + view.run];
      to[i + view.run] = from[i];
    }
  }
}

class Metric {
 public:
  Metric(const Simulator& simulator, const MetricTask& task, std::span<double> metric)
      : simulator_(*simulator.as_tangent_simulator()), task_(task), metric_(metric) {
    find_ranges();
    const std::vector<size_t> cuts = choose_cuts();
    for (size_t s = 0; s + 1 < cuts.size(); ++s) {
      segments_.push_back(simulator.prepare(
          {task.operations.subspan(cuts[s], cuts[s + 1] - cuts[s]), {}, std::ssize(task.values)}));
    }
    matrices_end_ = std::ranges::lower_bound(cuts, matrices_end_) - cuts.begin();
    for (Range& range : ranges_) {
      if (range.is_empty()) continue;
      range = {size_t(std::ranges::upper_bound(cuts, range.first) - cuts.begin() - 1),
               size_t(std::ranges::lower_bound(cuts, range.end) - cuts.begin())};
    }
  }

  void run() {
    size_t first = 0;
    for (const int64_t size : task_.blocks) {
      std::vector<size_t> moving;
      for (size_t d = first; d < first + size; ++d) {
        if (!ranges_[d].is_empty()) moving.push_back(d);
      }
      std::ranges::sort(moving, {}, [&](size_t d) { return std::pair(ranges_[d].first, d); });
      if (!moving.empty()) write_block(moving);
      first += size;
    }
  }

 private:
  using States = std::vector<std::unique_ptr<TangentState>>;

  // The state before a segment.
  struct Walker {
    std::unique_ptr<TangentState> state;
    size_t segment = 0;
  };

  void find_ranges() {
    std::vector<Range> readers(task_.values.size());
    for (size_t k = 0; k < task_.operations.size(); ++k) {
      const Operation& operation = task_.operations[k];
      const GateKind kind = kind_of(operation);
      if (kind == GateKind::kMatrix || kind == GateKind::kDiagonal) matrices_end_ = k + 1;
      for (int64_t i = 0; i < reals_of(operation); ++i) {
        readers[operation.slot + i].include({k, k + 1});
      }
    }
    for (const Direction& direction : task_.directions) {
      Range& range = ranges_.emplace_back();
      for (const auto& [slot, rate] : direction) range.include(readers[slot]);
    }
  }

  // Where segments start, and where the last ends. Merged operations stay together.
  std::vector<size_t> choose_cuts() const {
    const auto is_merged = [&](size_t k) {
      return k < task_.operations.size() && task_.operations[k].merged;
    };
    std::set<size_t> cuts{0, matrices_end_};
    const auto cut_before = [&](size_t k) {
      while (is_merged(k)) --k;
      cuts.insert(k);
    };
    const Range* next = ranges_.data();
    for (const int64_t size : task_.blocks) {
      Range block;
      for (int64_t k = 0; k < size; ++k) block.include(*next++);
      if (block.is_empty()) continue;
      while (is_merged(block.end)) ++block.end;
      const size_t count = std::clamp<size_t>(size / 4, 1, kSegments);
      for (size_t s = 0; s <= count; ++s) {
        cut_before(block.first + (block.end - block.first) * s / count);
      }
    }
    return {cuts.begin(), cuts.end()};
  }

  const TangentState& walk_to(Walker& walker, size_t segment) const {
    if (!walker.state || walker.segment > segment) walker = {simulator_.start_tangents()};
    for (; walker.segment < segment; ++walker.segment) {
      walker.state->apply(*segments_[walker.segment], {0, {task_.values.data()}});
    }
    return *walker.state;
  }

  std::unique_ptr<TangentState> tangent(const TangentState& start, size_t d, size_t end) const {
    std::vector<double> rates(task_.values.size());
    for (const auto& [slot, rate] : task_.directions[d]) rates[slot] = rate;
    std::unique_ptr<TangentState> state = start.with_tangent();
    for (size_t s = ranges_[d].first; s < end; ++s) {
      poll();
      state->apply(*segments_[s], {s < ranges_[d].end, {task_.values.data(), rates.data()}});
      if (s + 1 == ranges_[d].end) state->become_tangent();
    }
    return state;
  }

  // Those of directions that come in the order of their first segments.
  States tangents(std::span<const size_t> directions, size_t end, bool threaded) {
    States states(directions.size());
    for (size_t first = 0, last = 0; first < directions.size(); first = last) {
      const size_t segment = ranges_[directions[first]].first;
      while (last < directions.size() && ranges_[directions[last]].first == segment) ++last;
      const TangentState& start = walk_to(start_, segment);
      parallel_for(last - first, threaded, [&](size_t k) {
        states[first + k] = tangent(start, directions[first + k], end);
      });
    }
    return states;
  }

  static std::vector<RealView> views_of(const States& states) {
    std::vector<RealView> views;
    for (const auto& state : states) views.push_back(state->view());
    return views;
  }

  // How many tangents are held at once.
  size_t room(double bytes, size_t wanted) const {
    double held = std::min<double>(std::max(task_.budget / bytes, kFewestHeldStates), wanted);
    while (held > 2 && !fits_in_memory((held + kSpareStates) * bytes)) held /= 2;
    require_memory((std::max(held, 2.0) + kSpareStates - 2) * bytes, "The metric tensor");
    return std::max(size_t(held), std::min<size_t>(wanted, 2));
  }

  // If not all tangents fit, most of the room holds a band of them, and the later ones pass by.
  void write_block(std::span<const size_t> directions) {
    size_t end = matrices_end_;
    for (const size_t d : directions) end = std::max(end, ranges_[d].end);
    const RealView state = walk_to(end_, end).view();
    const size_t held = room(bytes_of(state), directions.size());
    const size_t passing = held < directions.size() ? (held + 7) / 8 : 0, band = held - passing;
    const bool threaded = bytes_of(state) <= kLargestStateForAThread;

    const Buffer turned(bytes_of(state));
    (state.single ? write_turned<float> : write_turned<double>)(state, turned.data());
    const RealView phases[2] = {state, {turned.data(), state.size, state.single, state.run}};
    std::vector<double> overlaps;
    for (size_t first = 0; first < directions.size(); first += band) {
      const auto own = directions.subspan(first, std::min(band, directions.size() - first));
      const States states = tangents(own, end, threaded);
      const std::vector<RealView> views = views_of(states);
      std::ranges::copy(dot_products(views, phases), std::back_inserter(overlaps));
      write(own, own, dot_products(views, views));
      for (size_t next = first + band; next < directions.size(); next += passing) {
        const auto others = directions.subspan(next, std::min(passing, directions.size() - next));
        write(others, own, dot_products(views_of(tangents(others, end, threaded)), views));
      }
    }
    const double weight = dot_products({phases, 1}, {phases, 1})[0];
    for (size_t i = 0; i < directions.size(); ++i) {
      for (size_t j = 0; j <= i; ++j) {
        const double along =
            overlaps[2 * i] * overlaps[2 * j] + overlaps[2 * i + 1] * overlaps[2 * j + 1];
        double& own = entry(directions[i], directions[j]);
        entry(directions[j], directions[i]) = own = (own - along / weight) / weight;
      }
    }
  }

  double& entry(size_t row, size_t column) const {
    return metric_[row * task_.directions.size() + column];
  }

  void write(std::span<const size_t> rows, std::span<const size_t> columns,
             const std::vector<double>& products) const {
    const double* next = products.data();
    for (const size_t row : rows) {
      for (const size_t column : columns) entry(row, column) = *next++;
    }
  }

  const TangentSimulator& simulator_;
  const MetricTask& task_;
  std::span<double> metric_;
  std::vector<Range> ranges_;  // For each direction: the operations, and later the segments.
  size_t matrices_end_ = 0;    // Likewise, the end of the last gate that may not be unitary.
  std::vector<std::shared_ptr<const Prepared>> segments_;
  Walker start_, end_;
};

}  // namespace

void write_metric(const Simulator& simulator, const MetricTask& task, std::span<double> metric) {
  Metric(simulator, task, metric).run();
}

}  // namespace ketjit::runtime
