#include "simulators/dense/shard.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <numeric>

#include "simulators/dense/engine/plan.hpp"
#include "simulators/dense/engine/readouts.hpp"
#include "simulators/dense/engine/simulation.hpp"
#include "simulators/dense/engine/threads.hpp"
#include "support/error.hpp"

namespace ketjit::runtime {
namespace {

Tangents borrow(const Shard& shard) {
  return {Layout(shard.reg, false), shard.order, shard.components};
}

Slots slots_of(const ShardNumbers& numbers, int order) {
  Slots slots{.order = order, .wanted = numbers.wanted};
  std::ranges::copy(numbers.values, slots.values.begin());
  std::ranges::copy(numbers.gradients, slots.gradients.begin());
  return slots;
}

// XLA takes plain pages, on which the engine's strided passes would miss the TLB.
void ask_for_huge_pages([[maybe_unused]] std::byte* data, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{1} << 21;
  const size_t lead = -reinterpret_cast<uintptr_t>(data) % kHugePage;
  if (bytes < 2 * kHugePage) return;
  madvise(data + lead, (bytes - lead) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace

void check_shard(const Register& reg, const void* data, size_t bytes) {
  const Layout layout(reg, false);
  if (bytes != layout.bytes() || reinterpret_cast<uintptr_t>(data) % (layout.pack_bytes / 2)) {
    malformed("a shard has the wrong size, or is not aligned");
  }
}

int lanes_of(const Register& reg) { return Layout(reg, false).width; }

void fill_shard(const Shard& shard, int component, std::span<const double> amplitudes) {
  const Tangents state = borrow(shard);
  ask_for_huge_pages(shard.components[component], state.layout().bytes());
  clear_bytes(shard.components[component], state.layout().bytes());
  const Amplitudes target = state.amplitudes(component);
  for (size_t x = 0; x < amplitudes.size() / 2; ++x) {
    target.set(x, {amplitudes[2 * x], amplitudes[2 * x + 1]});
  }
}

void apply_to_shard(const Plan& plan, const ShardNumbers& numbers, const Shard& shard, bool fresh) {
  if (plan.operations.empty()) return;
  Tangents state = borrow(shard);
  const Slots slots = slots_of(numbers, shard.order);
  Simulation(plan.schedule(false), slots, false).apply(state, fresh ? kZeroState : kAnyState);
}

void rewind_shard(const Plan& plan, const ShardNumbers& numbers, const Shard& shard,
                  const Shard& costate) {
  if (plan.operations.empty()) return;
  Tangents state = borrow(shard), other = borrow(costate);
  const Slots slots = slots_of(numbers, shard.order);
  Simulation(plan.schedule(false), slots, true).rewind(state, other);
}

void read_shard(const Plan& plan, const ShardNumbers& numbers, const Shard& shard, double* results,
                const Shard* costate, const double* cotangents) {
  const Tangents state = borrow(shard);
  Tangents other = borrow(costate ? *costate : shard);
  const Slots slots = slots_of(numbers, shard.order);
  int64_t offset = 0;
  for (size_t r = 0; r < plan.readouts.size(); ++r) {
    measure({plan.readouts[r],
             plan.schedule(false).observables[r],
             slots,
             state,
             costate ? &other : nullptr,
             {results + offset},
             {costate ? cotangents + offset : nullptr}});
    offset += result_size(plan.reg, plan.readouts[r]);
  }
}

int64_t size_of_results(const Plan& plan) {
  int64_t size = 0;
  for (const Readout& readout : plan.readouts) size += result_size(plan.reg, readout);
  return size;
}

void locate_in_shard(const Shard& shard, std::span<const double> points,
                     std::span<int64_t> indices) {
  const Tangents state = borrow(shard);
  const Amplitudes amplitudes = state.amplitudes(0);
  const auto weight = [&](Mask x) {
    if (x % (1 << 16) == 0) poll();
    const Complex z = amplitudes.get(x);
    return z.real() * z.real() + z.imag() * z.imag();
  };
  double total = 0, sum = 0;
  Mask last = 0;
  for (Mask x = 0; x < state.layout().amplitudes(); ++x) {
    const double own = weight(x);
    total += own;
    if (own > 0) last = x;
  }
  std::ranges::fill(indices, last);
  std::vector<size_t> order(points.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t i) { return !(points[i] >= 0 && points[i] < 1); });
  std::ranges::sort(order, {}, [&](size_t i) { return points[i]; });
  auto next = order.begin();
  for (Mask x = 0; x < last && next != order.end(); ++x) {
    sum += weight(x);
    while (next != order.end() && points[*next] * total < sum) indices[*next++] = x;
  }
}

}  // namespace ketjit::runtime
