#include "simulators/dense/engine/tile_runner.hpp"

#include <algorithm>
#include <cstring>

#include "simulators/dense/engine/threads.hpp"

namespace ketjit {
namespace {

// One tile of one pass.
class Tile {
 public:
  Tile(const Schedule& schedule, const Pass& pass, const Tables& tables, Start start,
       int components, Mask number)
      : schedule_(schedule),
        pass_(pass),
        tables_(tables),
        backend_(*schedule.layout.backend),
        start_(start),
        components_(components),
        number_(number),
        bytes_(schedule.layout.pack_bytes << schedule.tile_bits) {}

  void forwards(const Components& memory) {
    if (pass_.in_place) return apply_all(memory);
    std::byte* room = scratch(components_ * stride());
    const Components state = carve(room);
    gather(pass_.before, memory, state);
    apply_all(state);
    scatter(pass_.after, memory, state);
  }

  void backwards(const Components& state_memory, const Components& costate_memory, bool undo,
                 std::optional<uint32_t> last_step, const std::array<double*, 2>& totals) {
    const size_t pack_bytes = schedule_.layout.pack_bytes, sum_bytes = pass_.packs * pack_bytes;
    const size_t copies = 2 + (undo ? 0 : pass_.fragile_steps);
    std::byte* room = scratch(components_ * (copies * stride() + sum_bytes));
    std::memset(room, 0, components_ * sum_bytes);
    for (int c = 0; c < components_; ++c, room += sum_bytes) sums_[c] = room;

    const bool in_place = pass_.in_place && undo;
    const Components costate = in_place ? costate_memory : carve(room);
    Components state = in_place ? state_memory : carve(room);
    if (!in_place) gather(undo ? pass_.after : pass_.before, state_memory, state);

    // A fragile step is applied to a copy, so that its input is still there on the way back.
    const uint32_t end = pass_.first_step + pass_.steps;
    for (uint32_t s = pass_.first_step; !undo && s < end; ++s) {
      if (schedule_.steps[s].fragile) {
        const Components copy = carve(room);
        if (s + 1 < end) std::memcpy(copy[0], state[0], components_ * stride());
        state = copy;
        if (s + 1 == end) break;
      }
      apply(s, state);
    }
    if (!in_place) gather(pass_.after, costate_memory, costate);
    for (uint32_t s = end; s-- > last_step.value_or(pass_.first_step);) {
      const bool restore = !undo && schedule_.steps[s].fragile;
      for (int c = 0; restore && c < components_; ++c) state[c] -= components_ * stride();
      reverse(s, !restore, state, costate);
    }
    if (!in_place && !last_step) {
      if (undo) scatter(pass_.before, state_memory, state);
      scatter(pass_.before, costate_memory, costate);
    }
    for (int c = 0; c < components_; ++c) backend_.flush(sums_[c], 2 * pass_.packs, totals[c]);
  }

 private:
  // The gap keeps equal offsets of different states in different sets of the cache.
  size_t stride() const { return bytes_ + std::min<size_t>(bytes_, 1152); }

  Components carve(std::byte*& room) const {
    Components parts{};
    for (int c = 0; c < components_; ++c, room += stride()) parts[c] = room;
    return parts;
  }

  uint32_t shifted(uint32_t start, const uint32_t* shifts) const {
    for (Mask rest = number_; rest; rest &= rest - 1) start ^= shifts[std::countr_zero(rest)];
    return start;
  }

  TileCopy copy_of(const Frame& frame) const {
    const uint32_t* offsets = schedule_.words.data() + frame.words;
    return {schedule_.run_bits,
            schedule_.tile_bits,
            combine(pass_.outer, number_) * schedule_.layout.pack_bytes,
            shifted(frame.start, offsets + schedule_.tile_bits),
            pass_.basis.data(),
            offsets};
  }

  void gather(const Frame& frame, const Components& memory, const Components& tile) const {
    for (int c = 0; c < components_; ++c) backend_.gather(copy_of(frame), memory[c], tile[c]);
  }

  void scatter(const Frame& frame, const Components& memory, const Components& tile) const {
    for (int c = 0; c < components_; ++c) backend_.scatter(copy_of(frame), memory[c], tile[c]);
  }

  // Its count is 0 if the step leaves this tile alone.
  Sweep sweep_of(const Step& step) const {
    const Walk& walk = step.walks[start_];
    for (int g = 0; g < walk.guards; ++g) {
      if (!schedule_.guards[walk.first_guard + g].holds(number_)) return {};
    }
    const uint32_t* words = schedule_.words.data() + walk.words;
    return {&step, words, shifted(walk.start, words + walk.dimensions), 1u << walk.dimensions};
  }

  void apply_all(const Components& state) const {
    for (uint32_t s = 0; s < pass_.steps; ++s) apply(pass_.first_step + s, state);
  }

  void apply(uint32_t index, const Components& state) const {
    const Step& step = schedule_.steps[index];
    const Sweep sweep = sweep_of(step);
    if (!sweep.count) return;
    const Kernel& kernel = backend_.kernels[step.kernel];
    const size_t offset = step.first_pack * schedule_.layout.pack_bytes;
    for (int c = components_; c--;) {
      kernel.apply(sweep, tables_.matrices[0] + offset, state[c]);
      for (int a = 1; a <= c; ++a) {
        if ((a & c) != a || !(tables_.moving[index] >> a & 1)) continue;
        kernel.add(sweep, tables_.matrices[a] + offset, 1, state[c ^ a], state[c]);
      }
    }
  }

  // Without `undo`, the state is already the step's input.
  void reverse(uint32_t index, bool undo, const Components& state,
               const Components& costate) const {
    const Step& step = schedule_.steps[index];
    const Sweep sweep = sweep_of(step);
    if (!sweep.count) return;
    const Kernel& kernel = backend_.kernels[step.kernel];
    const size_t offset = step.first_pack * schedule_.layout.pack_bytes;
    const size_t sum = (step.first_pack - pass_.first_pack) * schedule_.layout.pack_bytes;
    const std::byte* adjoint = tables_.adjoints[0] + offset;
    const bool wanted = tables_.wanted[index];
    const int last = components_ - 1;

    const auto back = [&](std::byte* left, std::byte* right) {
      if (undo && wanted) return kernel.undo(sweep, adjoint, left, right, sums_[last] + sum);
      if (undo) kernel.apply(sweep, adjoint, right);
      if (wanted) kernel.overlap(sweep, left, right, sums_[last] + sum);
      kernel.apply(sweep, adjoint, left);
    };
    back(costate[last], state[0]);
    if (!last) return;
    // The tangent's input is M^H (tangent - M' input), which needs only the value to be unitary.
    if (tables_.moving[index]) {
      if (undo) kernel.add(sweep, tables_.matrices[1] + offset, -1, state[0], state[1]);
      kernel.add(sweep, tables_.adjoints[1] + offset, 1, costate[0], costate[1]);
    }
    if (wanted) kernel.overlap(sweep, costate[0], state[0], sums_[0] + sum);
    back(costate[0], state[1]);
  }

  const Schedule& schedule_;
  const Pass& pass_;
  const Tables& tables_;
  const Backend& backend_;
  Start start_;
  int components_;
  Mask number_;
  size_t bytes_;
  std::array<std::byte*, 2> sums_{};
};

// The tiles that a pass visits, in chunks.
class Tiles {
 public:
  Tiles(const Schedule& schedule, const Pass& pass, Start start)
      : visited_((bit(pass.outer.size()) - 1) & ~(start == kZeroState ? pass.untouched_tiles : 0)),
        count_(bit(std::popcount(visited_))),
        work_(double(count_ << schedule.tile_bits) * (pass.steps + 2)) {}

  size_t chunks() const { return std::min(count_, kMaxChunks); }

  template <typename Visit>
  void visit(int sweeps, Visit visit) const {
    parallel_for(chunks(), work_ * sweeps >= settings().threaded_work, [&](size_t chunk) {
      const size_t share = count_ / chunks();
      for (size_t i = chunk * share; i < (chunk + 1) * share; ++i) {
        Mask number = 0, rest = visited_;
        for (size_t bits = i; bits; bits >>= 1, rest &= rest - 1) {
          number |= bits & 1 ? rest & -rest : 0;
        }
        poll();
        visit(chunk, number);
      }
    });
  }

 private:
  Mask visited_;
  size_t count_;
  double work_;
};

}  // namespace

void run_forwards(const Schedule& schedule, const Pass& pass, const Tables& tables, Start start,
                  Tangents& state) {
  Tiles(schedule, pass, start).visit(state.count(), [&](size_t, Mask number) {
    Tile(schedule, pass, tables, start, state.count(), number).forwards(state.data());
  });
}

void run_backwards(const Schedule& schedule, const Pass& pass, const Tables& tables, Start start,
                   bool undo, std::optional<uint32_t> last_step, Tangents& state,
                   Tangents& costate) {
  const Tiles tiles(schedule, pass, start);
  const int components = state.count();
  const size_t pack_reals = 2 * schedule.layout.width, size = pass.packs * pack_reals;
  const size_t extra = (tiles.chunks() - 1) * components * size;
  const Buffer partial(extra * sizeof(double));
  std::fill_n(partial.doubles(), extra, 0.0);
  const auto totals = [&](size_t chunk, int c) {
    return chunk ? partial.doubles() + ((chunk - 1) * components + c) * size
                 : tables.totals[c] + pass.first_pack * pack_reals;
  };
  tiles.visit(3 * components, [&](size_t chunk, Mask number) {
    Tile(schedule, pass, tables, start, components, number)
        .backwards(state.data(), costate.data(), undo, last_step,
                   {totals(chunk, 0), totals(chunk, components - 1)});
  });
  for (size_t chunk = 1; chunk < tiles.chunks(); ++chunk) {
    for (int c = 0; c < components; ++c) {
      std::transform(totals(0, c), totals(0, c) + size, totals(chunk, c), totals(0, c),
                     std::plus{});
    }
  }
}

}  // namespace ketjit
