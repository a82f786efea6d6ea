#include "execute/rounds.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "execute/bases.hpp"

namespace ketjit::runtime {

// The wires of a term may depend on outcomes, and so may the number of bases. That would bias the
// results, but only the letters decide whether the first round is the last, and the last round
// takes all the bases that are left.
void Rounds::plan(std::span<const Readout> readouts, int wires) {
  if (std::exchange(is_planned_, true)) return;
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
  const std::vector<Basis> bases =
      choose_bases({readouts, nullptr, std::vector<double*>(readouts.size(), &unused)}, wires);
  const size_t turned = std::ranges::count(bases, false, &Basis::is_computational);
  count_ = std::max<size_t>(2, first_turned_ + turned);
}

bool Rounds::advance() {
  if (current_ + 1 == count_) return false;
  ++current_;
  return true;
}

bool Rounds::takes(size_t basis) const {
  return std::min(first_turned_ + basis, count_ - 1) == current_;
}

}  // namespace ketjit::runtime
