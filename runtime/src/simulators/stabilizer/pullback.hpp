// Exact expectation values of a noisy circuit, by taking the observable back to the start.
//
// A gate turns a Pauli word into another, and Pauli noise only scales it. A measured bit b enters
// as the factor (-1)^b, which its measurement turns into a Z. So a word stays one word under any
// feedback by parities, and becomes a short sum under other feedback, or under postselection.
#pragma once

#include <vector>

#include "simulators/sampling/script.hpp"
#include "simulators/stabilizer/tableau.hpp"

namespace ketjit::runtime::stabilizer {

class Pullback {
 public:
  // The sum has grown too long, or has come to a step that it cannot pass.
  struct GivesUp {};

  // The word, times (-1)^b for the bit if that varies.
  Pullback(int wires, int64_t bits, const Word& word, sampling::Operand bit = {});

  // Each takes the observable to before that part of a circuit.
  void pass(const sampling::Script& script, const CliffordCircuit& circuit, size_t most_terms);
  void pass(std::span<const Move> moves, const CliffordCircuit& circuit, size_t most_terms);

  // On |0...0>.
  double value() const;
  double value_in(const Tableau& state) const;

 private:
  struct Term {
    std::vector<uint8_t> letters;  // Of the wires, and then 1 for each bit with a factor.
    double weight;
  };

  void pass(const Move& move, const CliffordCircuit& circuit, sampling::Operand guard);
  void pass_measurement(int wire, bool reset, int postselect, sampling::Operand target);
  void pass_logic(const sampling::Step& step);
  uint8_t& factor(Term& term, sampling::Operand bit) const {
    return term.letters[wires_ + bit.number];
  }
  void tidy(size_t most_terms);

  size_t wires_;
  std::vector<Term> terms_;
  bool is_tidy_ = true;  // Whether no term has been added or lost since.
  size_t passed_ = 0;
};

}  // namespace ketjit::runtime::stabilizer
