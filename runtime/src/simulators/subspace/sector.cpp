#include "simulators/subspace/sector.hpp"

#include <algorithm>
#include <iomanip>
#include <list>
#include <sstream>

#include "support/memory.hpp"

namespace ketjit::runtime::subspace {
namespace {

constexpr size_t kKeptSectors = 32;
constexpr size_t kKeptLinks = 1 << 20;  // By each sector. Plans hold on to their own.
constexpr double kLongestWholeGroup = 512;
constexpr size_t kShortestRun = 6;

// Adds each choice of so many of these wires to the string.
void add_choices(Wires string, Wires wires, int ones, std::vector<Wires>& strings) {
  if (ones == 0) return strings.push_back(string);
  for (; count(wires) >= ones; wires ^= lowest(wires)) {
    add_choices(string | lowest(wires), wires ^ lowest(wires), ones - 1, strings);
  }
}

std::vector<Wires> extended(const std::vector<Wires>& strings, Wires wires, int ones) {
  std::vector<Wires> longer;
  for (const Wires string : strings) add_choices(string, wires, ones, longer);
  return longer;
}

size_t find(const std::vector<Wires>& strings, Wires string) {
  const auto found = std::ranges::lower_bound(strings, string);
  return found != strings.end() && *found == string ? found - strings.begin() : Sector::kAbsent;
}

}  // namespace

void Sector::require_room(const Charges& charges, int copies) {
  const double size = charges.size(), bytes = size * copies * sizeof(double);
  if (fits_in_memory(bytes)) return;
  std::ostringstream what;
  what << "A sector of " << std::setprecision(size < 1e15 ? 15 : 3) << size << " amplitudes";
  require_memory(bytes, what.str());
}

std::shared_ptr<const Sector> Sector::of(const Charges& charges, int copies) {
  struct Recent {
    std::mutex mutex;
    std::list<std::shared_ptr<const Sector>> sectors;
  };
  static Recent& recent = *new Recent;  // Never destroyed, since calls may outlive exit.
  require_room(charges, copies);
  const std::lock_guard lock(recent.mutex);
  auto& sectors = recent.sectors;
  const auto found = std::ranges::find(sectors, charges, &Sector::charges);
  if (found != sectors.end()) {
    sectors.splice(sectors.begin(), sectors, found);
  } else {
    sectors.push_front(std::make_shared<Sector>(charges));
    if (sectors.size() > kKeptSectors) sectors.pop_back();
  }
  return sectors.front();
}

// The two sides get about equally many strings, and the columns rather more.
void Sector::choose_rows() {
  const auto size_of = [&](Wires x) { return binomial(count(x), count(x & charges_.member)); };
  std::vector<Wires> groups = charges_.groups;
  std::ranges::sort(groups, {}, [&](Wires x) { return std::pair(-size_of(x), x); });
  row_wires_ = ~Wires{0};
  const double largest = groups.empty() ? 1 : size_of(groups[0]);
  if (largest > kLongestWholeGroup && largest * largest > 64 * charges_.size()) {
    split_ = groups[0];
    for (int k = 0; k <= count(groups[0]) / 2; ++k) split_ ^= lowest(split_);
    row_wires_ ^= groups[0] ^ split_;
    return;
  }
  double rows = 1, columns = 1;
  for (const Wires group : groups) {
    row_wires_ ^= columns <= rows ? group : 0;
    (columns <= rows ? columns : rows) *= size_of(group);
  }
}

Sector::Sector(const Charges& charges) : charges_(charges) {
  choose_rows();
  Block whole;
  whole.strings[0] = {charges.member & ~charges.grouped()};
  whole.strings[1] = {0};
  Wires rest = 0;
  for (const Wires group : charges.groups) {
    if (group & split_) {
      rest = group ^ split_;
      continue;
    }
    std::vector<Wires>& strings = whole.strings[!(group & row_wires_)];
    strings = extended(strings, group, count(group & charges.member));
  }
  const int ones = count(charges.member & (split_ | rest));
  fewest_ = std::max(0, ones - count(rest));
  for (int k = fewest_; k <= std::min(ones, count(split_)); ++k) {
    Block& block = blocks_.emplace_back(size_);
    block.strings[0] = extended(whole.strings[0], split_, k);
    block.strings[1] = extended(whole.strings[1], rest, ones - k);
    for (std::vector<Wires>& strings : block.strings) std::ranges::sort(strings);
    size_ += block.strings[0].size() * block.strings[1].size();
  }
}

size_t Sector::index_of(Wires state) const {
  const auto number = size_t(count(state & split_) - fewest_);
  if (number >= blocks_.size()) return kAbsent;
  const Block& block = blocks_[number];
  const size_t row = find(block.strings[0], state & row_wires_);
  const size_t column = row == kAbsent ? kAbsent : find(block.strings[1], state & ~row_wires_);
  return column == kAbsent ? kAbsent : block.offset + row * block.strings[1].size() + column;
}

std::shared_ptr<const Links> Sector::link(const Key& key) const {
  const auto links = std::make_shared<Links>();
  const std::vector<Wires>& sources = blocks_[key.from].strings[key.axis];
  const Transition& transition = key.transition;
  for (size_t from = 0; from < sources.size(); ++from) {
    if ((sources[from] & transition.mask) != transition.value) continue;
    const size_t to = find(blocks_[key.to].strings[key.axis], sources[from] ^ transition.flip);
    if (to == kAbsent) continue;
    if (!links->from.empty() && from == links->from.back() + 1 && to == links->to.back() + 1) {
      links->run_ends.pop_back();
    }
    links->from.push_back(from);
    links->to.push_back(to);
    links->run_ends.push_back(links->from.size());
  }
  if (links->run_ends.size() * kShortestRun > links->from.size()) links->run_ends = {};
  return links;
}

Side Sector::side(Key key) const {
  if (const auto found = sides_.find(key); found != sides_.end()) return found->second;
  Key plain = key;
  plain.transition.sign = 0;
  const auto links = key.transition.sign ? side(plain).links : link(key);
  const auto signs = std::make_shared<std::vector<double>>();
  signs->reserve(links->from.size());
  for (const uint32_t from : links->from) {
    signs->push_back(is_odd(blocks_[key.from].strings[key.axis][from] & key.transition.sign) ? -1
                                                                                             : 1);
  }
  listed_ += signs->size() + 32;
  return sides_[key] = {links, signs};
}

Moves Sector::moves(const Transition& transition) const {
  const std::lock_guard lock(mutex_);
  if (listed_ > kKeptLinks) {
    sides_.clear();
    listed_ = 0;
  }
  // Wires that flip, and whose values are open, may lead to any of several blocks.
  const Wires flipped = transition.flip & split_, fixed = flipped & transition.mask;
  const int shift = count(fixed) - 2 * count(fixed & transition.value),
            open = count(flipped ^ fixed);
  const Transition of_rows = transition.on(row_wires_), of_columns = transition.on(~row_wires_);
  Moves moves;
  for (int from = 0; from < std::ssize(blocks_); ++from) {
    for (int to = from + shift - open; to <= from + shift + open; to += 2) {
      if (to < 0 || to >= std::ssize(blocks_)) continue;
      const auto is_empty = [&](int axis, const Transition& part) {
        return side({from, to, axis, {part.mask, part.value, part.flip}}).size() == 0;
      };
      if (is_empty(0, of_rows) || is_empty(1, of_columns)) continue;
      moves.push_back({blocks_[from].offset, blocks_[from].strings[1].size(), blocks_[to].offset,
                       blocks_[to].strings[1].size(), side({from, to, 0, of_rows}),
                       side({from, to, 1, of_columns})});
    }
  }
  return moves;
}

}  // namespace ketjit::runtime::subspace
