#include "execute/bases.hpp"

#include <algorithm>

namespace ketjit::runtime {
namespace {

using Kind = Readout::Kind;

bool accepts(const Basis& basis, const PauliTerm& term) {
  for (size_t i = 0; i < term.wires.size(); ++i) {
    const int letter = basis.letters[term.wires[i]];
    if (letter != 0 && letter != term.letters[i]) return false;
  }
  return true;
}

}  // namespace

std::vector<Basis> choose_bases(const Query& query, int wires) {
  std::vector<Basis> bases;
  Basis computational{true, std::vector<int>(wires), {}};
  bool needs_computational = false;
  const auto measure = [](Basis& basis, int wire, int letter) { basis.letters[wire] = letter; };
  for (size_t i = 0; i < query.readouts.size(); ++i) {
    const Readout& readout = query.readouts[i];
    if (!query.results[i]) continue;
    needs_computational |= readout.kind == Kind::kProbabilities || readout.kind == Kind::kSamples;
    for (const int wire : readout.wires) measure(computational, wire, kZ);
    for (const PauliTerm& term : readout.terms) {
      if (term.wires.empty()) continue;
      Basis* basis = &computational;
      if (std::ranges::count(term.letters, kZ) < std::ssize(term.letters)) {
        const auto found = std::ranges::find_if(bases, [&](auto& b) { return accepts(b, term); });
        basis = found != bases.end()
                    ? &*found
                    : &bases.emplace_back(Basis{false, std::vector<int>(wires), {}});
      }
      for (size_t j = 0; j < term.wires.size(); ++j) {
        measure(*basis, term.wires[j], term.letters[j]);
      }
      basis->terms.push_back({&term, query.results[i]});
    }
  }
  if (needs_computational || !computational.terms.empty()) {
    bases.push_back(std::move(computational));
  }
  return bases;
}

std::vector<int> lettered(const std::vector<int>& letters) {
  std::vector<int> wires;
  for (int wire = 0; wire < std::ssize(letters); ++wire) {
    if (letters[wire] != 0) wires.push_back(wire);
  }
  return wires;
}

std::vector<int> steady_wires(const Query& query, const Basis& basis) {
  std::vector<int> letters = basis.letters;
  for (size_t i = 0; basis.is_computational && i < query.readouts.size(); ++i) {
    for (const int wire : query.readouts[i].wires) letters[wire] = kZ;
    for (const PauliTerm& term : query.readouts[i].terms) {
      for (const int wire : term.wires) letters[wire] = kZ;
    }
  }
  return lettered(letters);
}

}  // namespace ketjit::runtime
