// Circuits of Clifford gates and Pauli noise, in the few moves of which all of them are made.
#pragma once

#include <vector>

#include "simulators/sampling/noise.hpp"

namespace ketjit::runtime::stabilizer {

using sampling::NumberedOperations;

struct Move {
  enum class Kind : uint8_t { kHadamard, kPhase, kCnot, kPauli, kProject, kNoise };

  Kind kind;
  int wire;
  // The target of a CNOT, a letter's two bits, an outcome, or the number of a channel.
  int other = 0;
};

struct Channel {
  sampling::PauliMixture mixture;
  double chance = 0, hazard = 0;  // Of any word but the identity.
};

// Global phases are lost.
struct CliffordCircuit {
  // Throws if an operation is neither a Clifford gate nor Pauli noise.
  explicit CliffordCircuit(const NumberedOperations& gates);
  CliffordCircuit(const CliffordCircuit&) = delete;

  // Throws unless the weights of each channel add up to 1, as they must to be drawn.
  void require_chances() const;

  std::span<const Move> moves_of(size_t operation) const {
    return std::span(moves).subspan(starts[operation], starts[operation + 1] - starts[operation]);
  }
  const Channel& channel_of(const Move& noise) const { return channels[noise.other]; }
  // The wire of letter i of a channel's words.
  int wire_of(const Move& noise, int i) const { return noisy_wires[noise.wire + i]; }

  std::vector<Move> moves;
  std::vector<size_t> starts{0};  // Of each operation's moves.
  std::vector<Channel> channels;
  std::vector<int> noisy_wires;  // In a move of noise, `wire` is a position in these.
};

}  // namespace ketjit::runtime::stabilizer
