#include "execute/rounds.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "execute/bases.hpp"

namespace ketjit::runtime {
namespace {

constexpr size_t kWidest = 1 << 16;  // So that the number of a round's shots cannot overflow.

}  // namespace

// The wires of a term may depend on outcomes, and so may the number of bases. That would bias the
// results, but only the letters decide whether the first round is the last, and the last set
// of shots serves all the bases that are left.
void Rounds::plan(std::span<const Readout> readouts, bool may_have_split) {
  if (std::exchange(is_planned_, true) || !may_have_split) return;
  if (setup_.shots == 0 || setup_.one_branch || setup_.device != 0) return;
  size_t turned_terms = 0;
  std::set<int> letters;
  for (const Readout& readout : readouts) {
    if (readout.kind != Readout::Kind::kExpectation) first_turned_ = 1;
    for (const PauliTerm& term : readout.terms) {
      if (std::ranges::count(term.letters, kZ) < std::ssize(term.letters)) {
        ++turned_terms;
        letters.insert(term.letters.begin(), term.letters.end());
      } else if (!term.wires.empty()) {
        first_turned_ = 1;
      }
    }
  }
  if (turned_terms == 0 || (first_turned_ == 0 && (turned_terms == 1 || letters.size() == 1))) {
    return;
  }
  double unused = 0;
  const std::vector<Basis> bases = choose_bases(
      {readouts, nullptr, std::vector<double*>(readouts.size(), &unused)}, setup_.wires);
  const size_t turned = std::ranges::count(bases, false, &Basis::is_computational);
  count_ = std::max<size_t>(2, first_turned_ + turned);
}

bool Rounds::advance() {
  if (current_ + width_ == count_) return false;
  current_ += width_;
  if (setup_.has(Feature::kSnapshots)) width_ = std::min(count_ - current_, kWidest);
  return true;
}

std::optional<size_t> Rounds::share_of(size_t basis) const {
  const size_t set = std::min(first_turned_ + basis, count_ - 1);
  if (set < current_ || set >= current_ + width_) return {};
  return set - current_;
}

}  // namespace ketjit::runtime
