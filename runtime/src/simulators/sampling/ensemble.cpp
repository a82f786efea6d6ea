#include "simulators/sampling/ensemble.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>

#include "simulators/sampling/journey.hpp"
#include "support/error.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime::sampling {
namespace {

constexpr double kKeptBytes = 16 << 20;
// The threads share the work on a larger state, and take smaller ones each for itself.
constexpr double kMostBytesForOneThread = 16 << 20;
constexpr double kBytesPerShot = 128;
constexpr int64_t kShotsAtOnce = 1 << 18;
constexpr int64_t kMostTries = 1 << 24, kMostTriesPerShot = 256;

std::vector<uint64_t> names_from(int64_t first, int64_t count) {
  require_memory(kBytesPerShot * double(count), "Following each shot of this noisy circuit");
  std::vector<uint64_t> names(count);
  std::iota(names.begin(), names.end(), first);
  return names;
}

class Ensemble final : public SimulatedState {
 public:
  Ensemble(const Setup& setup, std::unique_ptr<PureState> start, double bytes,
           MakePassage make_passage)
      : setup_(setup), bytes_(bytes), make_passage_(make_passage), groups_{{std::move(start)}} {}

  std::shared_ptr<SimulatedState> copy() const override {
    return std::make_shared<Ensemble>(*this);
  }

  void apply(const Prepared& prepared, const Parameters& parameters) override {
    const auto& unbound = static_cast<const Unbound&>(prepared);
    NumberedOperations gates = unbound.bind(parameters);
    is_finite_ &= gates.is_finite();
    if (!is_finite_) return;
    if (unbound.outcome() >= 0) keep_shots_with(unbound.outcome());
    passages_.push_back({make_passage_(std::move(gates), setup_)});
  }

  OutcomeWeights weigh(const Measurement& measurement, int64_t shots, Random random) override {
    if (!is_finite_) return {{NAN, NAN}};
    if (PureState* const only = only_state()) {
      const double one = only->chance_of_one(measurement.wire);
      return {weights_ = {1 - one, one}};
    }
    if (shots > std::max(kMostTries, kMostTriesPerShot * setup_.shots)) {
      fail_at(measurement.site, "Postselection is impossible, or succeeds too rarely to fill the ",
              "shots of a noisy circuit.");
    }
    if (!has_parted_) groups_[0].names = names_from(0, shots);
    has_parted_ = true;
    weights_ = measure(measurement.wire, random);
    return {.weights = weights_, .are_counts = true, .may_miss = true};
  }

  void read(const std::shared_ptr<const Prepared>& prepared, const Parameters& parameters,
            std::span<double* const> results, Random) override {
    const std::vector<Readout>& readouts = static_cast<const Unbound&>(*prepared).readouts;
    for (size_t i = 0; i < readouts.size(); ++i) {
      if (readouts[i].kind != Readout::Kind::kMean) fail("Random noise needs shots.");
      for (int64_t j = 0; results[i] && j < readouts[i].size; ++j) {
        results[i][j] +=
            (is_finite_ ? weight_ : NAN) * parameters.components[0][readouts[i].slot + j];
      }
    }
  }

  void normalise() override { weight_ = 1; }

  bool can_be_sampled() const override { return is_finite_; }

  void sample(const Draw& draw, std::function<void(const BitRows&)> take) override {
    if (PureState* const only = only_state()) return only->sample(draw, take);
    fix_randomness(draw.random.fork(0));
    if (has_parted_) {
      keep_first(draw.shots);
      return take(sample_groups(draw, draw.shots));
    }
    for (int64_t done = 0; done < draw.shots; done += kShotsAtOnce) {
      const int64_t count = std::min(kShotsAtOnce, draw.shots - done);
      groups_[0].names = names_from(done, count);
      take(sample_groups(draw, count));
    }
  }

 private:
  bool is_quiet() const {
    return std::ranges::all_of(passages_,
                               [](const auto& one) { return one.passage->sites.empty(); });
  }

  // The state of all the shots, brought up to date, unless noise may have parted them.
  PureState* only_state() {
    if (has_parted_ || !is_quiet()) return nullptr;
    std::shared_ptr<PureState>& state = groups_[0].state;
    if (state.use_count() > 1) state = state->copy();
    for (const PendingPassage& one : std::exchange(passages_, {})) {
      state->advance(*one.passage, 0, one.passage->steps);
    }
    return state.get();
  }

  void fix_randomness(Random random) {
    for (size_t i = 0; i < passages_.size(); ++i) {
      if (!passages_[i].random) passages_[i].random = random.fork(i);
    }
  }

  bool may_use_threads() const {
    return bytes_ <= kMostBytesForOneThread && fits_in_memory(6 * bytes_ * thread_count());
  }

  void keep_shots(auto is_kept) {
    for (Group& group : groups_) {
      size_t count = 0;
      for (size_t i = 0; i < group.names.size(); ++i) {
        if (is_kept(group, i)) group.names[count++] = group.names[i];
      }
      group.names.resize(count);
      group.outcomes.clear();
    }
    std::erase_if(groups_, [](const Group& group) { return group.names.empty(); });
  }

  void keep_shots_with(int outcome) {
    weight_ = weights_[outcome];
    if (!has_parted_ && !is_quiet()) {
      // The walk has dropped the state that knew each shot's outcome, and is making it again.
      fail_with(Fault::kMemory, "", "The branches of this noisy circuit do not fit in memory.");
    }
    if (!has_parted_) return;
    keep_shots([&](const Group& group, size_t i) { return group.outcomes[i] == outcome; });
  }

  // Postselection may have left more than are needed. Names say nothing about a shot's way.
  void keep_first(int64_t count) {
    std::vector<uint64_t> all;
    for (const Group& group : groups_)
      all.insert(all.end(), group.names.begin(), group.names.end());
    if (std::ssize(all) < count) fail("One branch of a noisy circuit cannot serve many shots.");
    std::ranges::nth_element(all, all.begin() + count - 1);
    keep_shots([&](const Group& group, size_t i) { return group.names[i] <= all[count - 1]; });
  }

  std::array<double, 2> measure(int wire, Random random) {
    fix_randomness(random.fork(0));
    const Random coins = random.fork(1);
    size_t count = 0;
    for (const Group& group : groups_) count += group.names.size();
    std::vector<uint8_t> outcomes(count);
    std::vector<Group> arrived;
    bool are_few = true;
    std::mutex mutex;
    const Journey journey(passages_, groups_, [&](auto state, const std::vector<Shot>& shots) {
      const double chance = state->chance_of_one(wire);
      Group group{std::move(state)};
      for (const Shot& shot : shots) {
        const uint64_t name = group.names.emplace_back(journey.name_of(shot));
        group.outcomes.push_back(outcomes[shot.index] = coins.fork(name).uniform() < chance);
      }
      const std::lock_guard lock(mutex);
      are_few &= arrived.empty() || double(arrived.size() + 1) * bytes_ <= kKeptBytes;
      are_few ? arrived.push_back(std::move(group)) : arrived.clear();
    });
    journey.run(may_use_threads());
    if (are_few) {
      std::ranges::sort(arrived, {}, [](const Group& group) { return group.names[0]; });
      groups_ = std::move(arrived);
      passages_.clear();
    } else {
      auto next = outcomes.begin();
      for (Group& group : groups_) {
        group.outcomes.assign(next, next + group.names.size());
        next += group.names.size();
      }
    }
    const auto ones = double(std::ranges::count(outcomes, 1));
    return {double(count) - ones, ones};
  }

  // The rows stand in the order of the shots' names, so threads leave no trace in them.
  BitRows sample_groups(const Draw& draw, int64_t count) const {
    BitRows all{draw.wires};
    const size_t width = all.words_per_row();
    std::vector<uint64_t> words(count * width), names(count);
    const Random coins = draw.random.fork(1);
    const Journey journey(passages_, groups_, [&](auto state, const std::vector<Shot>& shots) {
      std::vector<Random> streams;
      for (const Shot& shot : shots) {
        streams.push_back(coins.fork(names[shot.index] = journey.name_of(shot)));
      }
      const std::vector<uint64_t> rows = state->sample_each(draw.wires, streams);
      for (size_t i = 0; i < shots.size(); ++i) {
        std::copy_n(&rows[i * width], width, &words[shots[i].index * width]);
      }
    });
    journey.run(may_use_threads());
    std::vector<size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t i) { return names[i]; });
    for (const size_t i : order) std::copy_n(&words[i * width], width, all.add_row().begin());
    return all;
  }

  const Setup& setup_;
  const double bytes_;
  const MakePassage make_passage_;
  std::vector<Group> groups_;
  std::vector<PendingPassage> passages_;  // Those that the states have yet to take.
  bool has_parted_ = false;  // Until then there is one group, and its shots have no names.
  bool is_finite_ = true;
  // The walk divides the result of one branch by the weight that its last outcome was given.
  std::array<double, 2> weights_{1, 1};
  double weight_ = 1;
};

}  // namespace

void Passage::add_site(size_t first, size_t end, double bound) {
  if (bound <= 0) return;
  sites.push_back(
      {first, end, bound, (sites.empty() ? 0 : sites.back().hazard) + hazard_of(bound)});
}

Unbound::Unbound(const Blueprint& blueprint)
    : operations(blueprint.operations.begin(), blueprint.operations.end()),
      readouts(blueprint.readouts.begin(), blueprint.readouts.end()),
      after_measurement(!operations.empty() && operations[0].gate == Operation::kProject) {}

NumberedOperations Unbound::bind(const Parameters& parameters) const {
  NumberedOperations numbered;
  numbered.append(operations, parameters.components[0]);
  return numbered;
}

std::shared_ptr<SimulatedState> make_ensemble(const Setup& setup, std::unique_ptr<PureState> start,
                                              double state_bytes, MakePassage make_passage) {
  return std::make_shared<Ensemble>(setup, std::move(start), state_bytes, make_passage);
}

}  // namespace ketjit::runtime::sampling
