#include "simulators/subspace/plan.hpp"

#include <algorithm>

#include "simulators/dense/engine/threads.hpp"

namespace ketjit::runtime::subspace {
namespace {

// The rows of a batch each take a thread, unless a state is large enough to use them all.
constexpr size_t kLargestStateForAThread = 1 << 20;

}  // namespace

SectorPlan::SectorPlan(const Blueprint& blueprint, int wires, Advice advice)
    : steps_(blueprint.operations),
      readouts_(blueprint.readouts.begin(), blueprint.readouts.end()),
      wires_(wires),
      advice_(std::move(advice)) {}

const Route& SectorPlan::route(const Charges& start) const {
  const std::lock_guard lock(mutex_);
  return routes_.try_emplace(start, steps_, start, advice_).first->second;
}

const Readouts& SectorPlan::readouts_in(const Sector& sector) const {
  const std::lock_guard lock(mutex_);
  return readers_.try_emplace(sector.charges(), sector, readouts_, wires_).first->second;
}

void SectorPlan::apply(Amplitudes& state, const Parameters& parameters) const {
  route(state.sector()->charges()).apply(state, parameters);
}

void SectorPlan::read(const Amplitudes& state, const Parameters& parameters,
                      std::span<double* const> results) const {
  readouts_in(*state.sector()).read(state, parameters, results, nullptr);
}

void SectorPlan::read_and_pull(Amplitudes& state, const Parameters& parameters,
                               std::span<double* const> results, Pullback pullback) const {
  const Route& whole = route({});
  // A state that came through several stretches may have its wires in other groups.
  state.move_to(whole.sector(), state.planes(), 0);
  readouts_in(*state.sector()).read(state, parameters, results, &pullback);
  if (!pullback.costate) return;
  whole.sweep(state, *pullback.costate, parameters, pullback.wanted, pullback.gradients);
}

void SectorPlan::evaluate_row(const Job& job, int64_t row, const uint8_t* wanted,
                              std::span<double> gradient) const {
  std::vector<double> values;
  for (const Bank& bank : job.banks) {
    const double* const first = bank.values.data + row * bank.values.stride;
    values.insert(values.end(), first, first + bank.size);
  }
  const auto of_row = [&]<typename T>(const std::vector<Rows<T>>& all) {
    std::vector<T*> own;
    for (const Rows<T>& one : all) own.push_back(one.data ? one.data + row * one.stride : nullptr);
    return own;
  };
  const Parameters parameters{0, {values.data()}};
  Amplitudes state = Amplitudes::vacuum(1);
  apply(state, parameters);
  if (job.cotangents.empty()) return read(state, parameters, of_row(job.results));
  read_and_pull(state, parameters, of_row(job.results),
                {of_row(job.cotangents), wanted, {gradient.data()}});
}

void SectorPlan::evaluate(const Job& job) const {
  std::vector<uint8_t> wanted;
  for (const Bank& bank : job.banks) {
    wanted.insert(wanted.end(), bank.size, bank.gradient.data != nullptr);
  }
  const size_t slots = job.cotangents.empty() ? 0 : wanted.size();
  const bool threaded = route({}).sector()->size() <= kLargestStateForAThread;
  std::vector<double> gradients;
  // Gradients are added in the order of the rows, whatever the threads do.
  for (int64_t first = 0; first < job.batch; first += kMaxChunks) {
    const size_t rows = std::min<size_t>(kMaxChunks, job.batch - first);
    gradients.assign(rows * slots, 0);
    parallel_for(rows, threaded, [&](size_t k) {
      evaluate_row(job, first + k, wanted.data(), std::span(gradients).subspan(k * slots, slots));
    });
    const double* next = gradients.data();
    for (int64_t row = first; slots > 0 && row < first + int64_t(rows); ++row) {
      for (const Bank& bank : job.banks) {
        const Rows<double> out = bank.gradient;
        if (out.data) add_scaled(1, next, out.data + row * out.stride, bank.size);
        next += bank.size;
      }
    }
  }
}

}  // namespace ketjit::runtime::subspace
