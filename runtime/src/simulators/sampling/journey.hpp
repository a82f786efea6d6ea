// Takes the shots of an ensemble through the passages that its states have yet to take.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "simulators/dense/engine/engine.hpp"
#include "simulators/dense/engine/threads.hpp"
#include "simulators/sampling/ensemble.hpp"
#include "simulators/sampling/noise.hpp"

namespace ketjit::runtime::sampling {

inline constexpr int64_t kFewestShotsForThreads = 32;

struct Shot {
  size_t index;  // Among those of the ensemble.
  Random random{};
  size_t site = 0;  // The next at which it may jump.
};

// The shots that still share a state, and the outcomes that they have just measured.
struct Group {
  std::shared_ptr<PureState> state;
  std::vector<uint64_t> names{};
  std::vector<uint8_t> outcomes{};
};

struct PendingPassage {
  std::shared_ptr<const Passage> passage;
  std::optional<Random> random{};  // Fixed when it is first run.
};

// It hands over each state that some of their shots end in.
class Journey {
 public:
  using Arrive = std::function<void(std::unique_ptr<PureState>, const std::vector<Shot>&)>;

  Journey(std::span<const PendingPassage> passages, std::span<const Group> groups, Arrive arrive)
      : passages_(passages), groups_(groups), arrive_(std::move(arrive)) {
    for (const Group& group : groups) {
      names_.insert(names_.end(), group.names.begin(), group.names.end());
    }
  }

  uint64_t name_of(const Shot& shot) const { return names_[shot.index]; }

  void run(bool may_use_threads) const {
    const bool threaded = may_use_threads && std::ssize(names_) >= kFewestShotsForThreads;
    const size_t parts = threaded && groups_.size() == 1 ? thread_count() : 1;
    std::vector<std::vector<Shot>> tasks(groups_.size() * parts);
    for (size_t g = 0, index = 0; g < groups_.size(); ++g) {
      for (size_t i = 0; i < groups_[g].names.size(); ++i) {
        Shot shot{index++};
        tasks[g * parts + (parts > 1 ? first_site(shot) % parts : 0)].push_back(shot);
      }
    }
    parallel_for(tasks.size(), threaded, [&](size_t i) {
      if (!tasks[i].empty()) enter(groups_[i / parts].state->copy(), 0, std::move(tasks[i]));
    });
  }

 private:
  static bool is_later(const Shot& a, const Shot& b) { return a.site > b.site; }

  static void draw_site(Shot& shot, const Passage& passage, double passed) {
    const double point = passed - std::log(shot.random.uniform());
    shot.site = std::ranges::upper_bound(passage.sites, point, {}, &Passage::Site::hazard) -
                passage.sites.begin();
  }

  void start_passage(Shot& shot, size_t number) const {
    shot.random = passages_[number].random->fork(name_of(shot));
    draw_site(shot, *passages_[number].passage, 0);
  }

  // Shots that jump alike agree in it, so dividing them by it loses little sharing.
  size_t first_site(Shot shot) const {
    for (size_t number = 0; number < passages_.size(); ++number) {
      start_passage(shot, number);
      if (shot.site < passages_[number].passage->sites.size()) return shot.site;
    }
    return 0;
  }

  void enter(std::unique_ptr<PureState> state, size_t number, std::vector<Shot> shots) const {
    for (; number < passages_.size(); ++number) {
      const Passage& passage = *passages_[number].passage;
      if (passage.sites.empty()) {
        state->advance(passage, 0, passage.steps);
        continue;
      }
      for (Shot& shot : shots) start_passage(shot, number);
      cross(*state, number, 0, shots);
    }
    arrive_(std::move(state), shots);
  }

  // Brings the state to the end of the passage, with the shots that stay with it. Wherever they
  // part, that is the largest party, so each state that waits has halved the shots at least.
  void cross(PureState& state, size_t number, size_t step, std::vector<Shot>& shots) const {
    const Passage& passage = *passages_[number].passage;
    std::ranges::make_heap(shots, is_later);
    while (shots.front().site < passage.sites.size()) {
      poll();
      const size_t index = shots.front().site;
      const Passage::Site& site = passage.sites[index];
      state.advance(passage, std::exchange(step, site.first), site.first);
      const std::vector<double> chances = state.chances_of_jumps(passage, index);
      const size_t quiet = chances.size();
      std::map<size_t, std::vector<Shot>> parties;
      while (!shots.empty() && shots.front().site == index) {
        std::ranges::pop_heap(shots, is_later);
        Shot& shot = shots.back();
        const size_t which = pick(chances, site.bound * shot.random.uniform());
        draw_site(shot, passage, site.hazard);
        if (which == quiet) {
          std::ranges::push_heap(shots, is_later);
        } else {
          parties[which].push_back(shot);
          shots.pop_back();
        }
      }
      parties[quiet] = std::move(shots);
      const size_t largest = std::ranges::max_element(parties, {}, [](const auto& party) {
                               return party.second.size();
                             })->first;
      const auto turn = [&](PureState& own, size_t which) {
        if (which != quiet) own.jump(passage, index, which);
        return which == quiet ? site.first : site.end;
      };
      for (auto& [which, party] : parties) {
        if (which == largest || party.empty()) continue;
        std::unique_ptr<PureState> own = state.copy();
        cross(*own, number, turn(*own, which), party);
        enter(std::move(own), number + 1, std::move(party));
      }
      shots = std::move(parties[largest]);
      if (largest != quiet) std::ranges::make_heap(shots, is_later);
      step = turn(state, largest);
    }
    state.advance(passage, step, passage.steps);
  }

  std::span<const PendingPassage> passages_;
  std::span<const Group> groups_;
  Arrive arrive_;
  std::vector<uint64_t> names_;
};

}  // namespace ketjit::runtime::sampling
