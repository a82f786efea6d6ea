#include "simulators/mps/words.hpp"

#include <algorithm>

#include "support/interrupt.hpp"

namespace ketjit::runtime::mps {
namespace {

constexpr int kLetters = 8;

// A letter between two states of the bonds: that nearer to the sweep's start, and the other.
struct Link {
  int32_t near, far;
  Letter letter;
};

// The distinct beginnings of the words, read from one end up to their middles.
struct Beginnings {
  Beginnings(const Words& words, std::span<const int> middles, int first, int count, bool backwards)
      : links(count), of_word(words.size()) {
    std::vector<size_t> read(words.size());
    for (int step = 0, states = 1; step < count; ++step) {
      check_interrupt();
      const int index = backwards ? count - 1 - step : step, site = first + index;
      std::vector<int32_t> next(size_t{kLetters} * states, -1);
      for (int64_t word = 0; word < words.size(); ++word) {
        if (backwards ? middles[word] >= site : middles[word] <= site) continue;
        const auto places = words[word];
        Letter letter = 0;
        if (size_t& done = read[word]; done < places.size()) {
          const Words::Place place = places[backwards ? places.size() - 1 - done : done];
          if (place.site == site) letter = place.letter, ++done;
        }
        int32_t& state = next[size_t{kLetters} * of_word[word] + letter];
        if (state < 0) {
          state = static_cast<int32_t>(links[index].size());
          links[index].push_back({of_word[word], state, letter});
        }
        of_word[word] = state;
      }
      states = static_cast<int>(links[index].size());
    }
  }

  std::vector<std::vector<Link>> links;  // By site. There is one for each state of the far bond.
  std::vector<int32_t> of_word;          // The state in which it reaches its middle.
};

}  // namespace

Image image_of(Letter letter, int bit) {
  const double sign = 1 - 2 * bit;
  switch (letter) {
    case 0:
      return {bit, 1};
    case 1:
      return {1 - bit, 1};
    case 2:
      return {1 - bit, {0, sign}};
    case 3:
      return {bit, sign};
    default:
      return {letter >> 1 & 1, (letter & 1) == bit ? 1 : 0};
  }
}

void Words::add(int site, Letter letter) {
  if (letter != 0) places_.push_back({site, static_cast<uint32_t>(letter)});
}

void Words::add_outer_product(std::span<const int> sites, int64_t row, int64_t column) {
  size_t shift = sites.size();
  for (const int site : sites) {
    --shift;
    add(site, outer_product(row >> shift & 1, column >> shift & 1));
  }
}

void Words::close() {
  std::sort(places_.begin() + starts_.back(), places_.end(),
            [](Place a, Place b) { return a.site < b.site; });
  starts_.push_back(places_.size());
}

Words Words::adjoint() const {
  Words result = *this;
  for (Place& place : result.places_) {
    if (place.letter >= 4) place.letter = outer_product(place.letter & 1, place.letter >> 1 & 1);
  }
  return result;
}

Mixer Words::on_sites(int first, int count) const {
  Mixer mixer{1 << count, 1 << count};
  for (int32_t word = 0; word < size(); ++word) {
    for (int32_t in = 0; in < mixer.ins; ++in) {
      Mixer::Entry entry{in, in, word, 1};
      for (const Place place : (*this)[word]) {
        const int shift = place.site - first, bit = in >> shift & 1;
        const Image image = image_of(place.letter, bit);
        entry.out ^= (bit ^ image.bit) << shift;
        entry.factor = times(entry.factor, image.factor);
      }
      if (entry.factor != Complex()) mixer.entries.push_back(entry);
    }
  }
  return mixer;
}

Mpo::Mpo(const Words& words, int first, int last) : first(first), sites(last - first + 1) {
  const int count = last - first + 1;
  std::vector<int> middles;
  for (int64_t word = 0; word < words.size(); ++word) {
    middles.push_back(words[word].empty() ? first : int{words[word][words[word].size() / 2].site});
  }
  const Beginnings starts(words, middles, first, count, false);
  const Beginnings ends(words, middles, first, count, true);
  // On a bond the beginnings come first. Bond i is on the left of site i.
  const auto beginnings = [&](int bond) { return bond ? int(starts.links[bond - 1].size()) : 1; };
  const auto states = [&](int bond) {
    return beginnings(bond) + (bond < count ? int(ends.links[bond].size()) : 1);
  };
  const auto link = [&](int index, int32_t left, int32_t right, Letter letter, int32_t term) {
    for (const int bit : {0, 1}) {
      const Image image = image_of(letter, bit);
      if (image.factor == Complex()) continue;
      sites[index].entries.push_back(
          {image.bit + 2 * right, left + states(index) * bit, term, image.factor});
    }
  };
  for (int i = 0; i < count; ++i) {
    sites[i].ins = 2 * states(i);
    sites[i].outs = 2 * states(i + 1);
    for (const auto [near, far, letter] : starts.links[i]) link(i, near, far, letter, -1);
    for (const auto [near, far, letter] : ends.links[i]) {
      link(i, beginnings(i) + far, beginnings(i + 1) + near, letter, -1);
    }
  }
  for (int32_t word = 0; word < words.size(); ++word) {
    const int i = middles[word] - first;
    const Letter letter = words[word].empty() ? 0 : words[word][words[word].size() / 2].letter;
    link(i, starts.of_word[word], beginnings(i + 1) + ends.of_word[word], letter, word);
  }
}

}  // namespace ketjit::runtime::mps
