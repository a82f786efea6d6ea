#include "simulators/stabilizer/cliffords.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <numeric>
#include <unordered_map>

#include "support/error.hpp"

namespace ketjit::runtime::stabilizer {
namespace {

using sampling::Complex;
using sampling::Matrix;
using Kind = Move::Kind;
using Moves = std::vector<Move>;

constexpr double kTolerance = 1e-9;
constexpr double kAmplitudeTolerance = 1e-6;  // Amplitudes often come in single precision.
constexpr std::array<Complex, 4> kPowersOfI{{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}};

// The power of i that this is, or -1.
int quarter_turns(Complex z, double tolerance) {
  for (int k = 0; k < 4; ++k) {
    if (std::norm(z - kPowersOfI[k]) < tolerance * tolerance) return k;
  }
  return -1;
}

// The entries of a Clifford gate are one number times 0 or a power of i. The key lists those, so it
// does not depend on the global phase.
std::optional<uint64_t> key_of(const Matrix& matrix) {
  uint64_t key = 0;
  Complex unit = 0;
  double weight = 0;
  for (const Complex z : matrix.entries) {
    key *= 5;
    if (std::norm(z) < kTolerance * kTolerance) continue;
    if (unit == 0.0) unit = z;
    const int turns = quarter_turns(z / unit, kTolerance);
    if (turns < 0) return {};
    key += 1 + turns;
    weight += std::norm(z);
  }
  return std::abs(weight - 4) < 16 * kTolerance ? std::optional(key) : std::nullopt;
}

// A gate on one wire of two, or on the second where the first has that value.
Matrix embedded(const Matrix& gate, int wire, int control_value = -1) {
  Matrix whole = Matrix::identity(4);
  const int own = wire == 0 ? 2 : 1, other = 3 - own;
  for (const int value : {0, 1}) {
    if (control_value >= 0 && value != control_value) continue;
    for (int i = 0; i < 4; ++i) {
      whole(value * other + i / 2 * own, value * other + i % 2 * own) = gate.entries[i];
    }
  }
  return whole;
}

// The 11,520 Clifford gates on two wires, shortest first. It grows only as far as it is asked to.
class Catalogue {
 public:
  Catalogue() {
    const auto named = [](const char* name) {
      Matrix matrix(2);
      matrix.entries = gate_table()[gate_id(name)].matrix;
      return matrix;
    };
    for (const int wire : {0, 1}) {
      for (const int letter : {1, 2, 3}) {
        generators_.push_back(
            {embedded(sampling::pauli_matrix(letter, 1), wire), {{Kind::kPauli, wire, letter}}});
      }
      generators_.push_back({embedded(named("Hadamard"), wire), {{Kind::kHadamard, wire}}});
      generators_.push_back({embedded(named("S"), wire), {{Kind::kPhase, wire}}});
      generators_.push_back({embedded(named("PauliX"), wire, 1), {{Kind::kCnot, 1 - wire, wire}}});
    }
    add({Matrix::identity(4), {}});
  }

  std::optional<Moves> find(const Matrix& matrix) {
    const std::optional<uint64_t> key = key_of(matrix);
    if (!key) return {};
    const std::lock_guard lock(mutex_);
    for (; !places_.contains(*key); ++extended_) {
      if (extended_ == entries_.size()) return {};
      for (const Entry& generator : generators_) {
        Entry entry{generator.matrix * entries_[extended_].matrix, entries_[extended_].moves};
        entry.moves.push_back(generator.moves[0]);
        add(std::move(entry));
      }
    }
    return entries_[places_[*key]].moves;
  }

 private:
  struct Entry {
    Matrix matrix;
    Moves moves;
  };

  void add(Entry entry) {
    if (places_.try_emplace(*key_of(entry.matrix), entries_.size()).second) {
      entries_.push_back(std::move(entry));
    }
  }

  std::mutex mutex_;
  std::vector<Entry> generators_, entries_;
  std::unordered_map<uint64_t, size_t> places_;
  size_t extended_ = 0;
};

// On at most two wires, with the controls first. No shortest way touches a wire in vain.
std::optional<Moves> small_gate(const Operation& operation, const double* values) {
  static auto* const catalogue = new Catalogue;
  const std::optional<Matrix> own = sampling::matrix_of(operation, values);
  if (!own) return {};
  const size_t size = own->size << operation.controls.size();
  size_t first = 0;
  for (const int value : operation.control_values) first = 2 * first + value;
  Matrix whole = Matrix::identity(size);
  for (size_t i = 0; i < own->entries.size(); ++i) {
    whole(first * own->size + i / own->size, first * own->size + i % own->size) = own->entries[i];
  }
  return size == 1 ? Moves{} : catalogue->find(size == 2 ? embedded(whole, 0) : whole);
}

// Gathers the word's parity on its last wire, and turns that.
std::optional<Moves> pauli_rotation(const Operation& operation, double angle) {
  const int turns = quarter_turns(std::polar(1.0, angle), kTolerance);
  if (turns < 0) return {};
  Moves moves, undo;
  int last = -1;
  for (int i = 0; i < std::ssize(operation.wires); ++i) {
    const int letter = sampling::bits_of_letter(operation.digits[i]);
    if (letter == 0) continue;
    if (turns % 2 == 0) {
      if (turns == 2) moves.push_back({Kind::kPauli, i, letter});
      continue;
    }
    if (letter == 3) moves.insert(moves.end(), 3, {Kind::kPhase, i});
    if (letter == 3) undo.push_back({Kind::kPhase, i});
    for (Moves* list : {&moves, &undo}) {
      if (letter != 2) list->push_back({Kind::kHadamard, i});
      if (last >= 0) list->push_back({Kind::kCnot, last, i});
    }
    last = i;
  }
  if (last >= 0) moves.insert(moves.end(), turns, {Kind::kPhase, last});
  moves.insert(moves.end(), undo.rbegin(), undo.rend());
  return moves;
}

// A stabilizer state is uniform on an affine space, with phases that are a quadratic form.
std::optional<Moves> preparation(int wires, const double* reals) {
  const auto amplitude = [&](size_t i) { return Complex(reals[2 * i], reals[2 * i + 1]); };
  std::vector<size_t> support;
  for (size_t i = 0; i < size_t{1} << wires; ++i) {
    if (std::abs(amplitude(i)) > kAmplitudeTolerance) support.push_back(i);
  }
  if (!std::has_single_bit(support.size())) return {};
  // In ascending order, point y of the space is the first plus the directions that y names, and
  // each direction's highest bit is in no other.
  const int rank = std::countr_zero(support.size());
  const auto direction = [&](int k) { return support[size_t{1} << k] ^ support[0]; };
  const auto pivot = [&](int k) { return wires - int(std::bit_width(direction(k))); };
  const auto turns = [&](size_t y) {
    return quarter_turns(amplitude(support[y]) / amplitude(support[0]), kAmplitudeTolerance);
  };
  std::vector<size_t> partners(rank);
  Moves moves;
  for (int k = 0; k < rank; ++k) {
    moves.push_back({Kind::kHadamard, pivot(k)});
    moves.insert(moves.end(), std::max(turns(1 << k), 0), {Kind::kPhase, pivot(k)});
    for (int j = 0; j < k; ++j) {
      if ((turns(1 << k | 1 << j) - turns(1 << k) - turns(1 << j)) % 4 == 0) continue;
      partners[k] |= size_t{1} << j;
      const Move hadamard{Kind::kHadamard, pivot(k)};
      moves.insert(moves.end(), {hadamard, {Kind::kCnot, pivot(j), pivot(k)}, hadamard});
    }
  }
  for (size_t y = 1; y < support.size(); ++y) {
    const int k = std::bit_width(y) - 1;
    const size_t rest = y - (size_t{1} << k);
    const int expected = turns(rest) + turns(y - rest) + 2 * std::popcount(partners[k] & rest);
    if (support[y] != (support[rest] ^ direction(k)) || turns(y) < 0 || turns(y) != expected % 4) {
      return {};
    }
  }
  const auto has = [&](size_t index, int wire) { return index >> (wires - 1 - wire) & 1; };
  for (int k = 0; k < rank; ++k) {
    for (int wire = pivot(k) + 1; wire < wires; ++wire) {
      if (has(direction(k), wire)) moves.push_back({Kind::kCnot, pivot(k), wire});
    }
  }
  for (int wire = 0; wire < wires; ++wire) {
    if (has(support[0], wire)) moves.push_back({Kind::kPauli, wire, 1});
  }
  return moves;
}

// Their wires are positions among the controls and then the wires.
Moves moves_for(const Operation& operation, const double* values) {
  const GateKind kind = kind_of(operation);
  std::optional<Moves> moves;
  if (kind == GateKind::kPrepare) {
    moves = preparation(int(operation.wires.size()), values + operation.slot);
  } else if (kind == GateKind::kPauli && operation.controls.empty()) {
    moves = pauli_rotation(operation, values[operation.slot]);
  } else if (operation.wires.size() + operation.controls.size() <= 2) {
    moves = small_gate(operation, values);
  }
  if (moves) return *moves;
  fail("The simulator 'stabilizer' cannot run this ", gate_table()[operation.gate].name,
       kind == GateKind::kPrepare ? ", whose state is no stabilizer state."
                                  : ", which is no Clifford gate.");
}

Channel channel_for(const Operation& operation, const double* values) {
  const std::optional<sampling::PauliMixture> mixture =
      sampling::pauli_mixture_of(operation, values);
  if (!mixture) {
    fail("The simulator 'stabilizer' cannot run this ", gate_table()[operation.gate].name,
         ", which is no mixture of Pauli words.");
  }
  Channel channel{*mixture};
  for (const double weight : mixture->weights) channel.chance += weight;
  channel.chance = std::clamp(channel.chance, 0.0, 1.0);
  channel.hazard = sampling::hazard_of(channel.chance);
  return channel;
}

}  // namespace

CliffordCircuit::CliffordCircuit(const NumberedOperations& gates) {
  sampling::Memo<Moves> known_gates;
  sampling::Memo<int> known_channels;
  const double* const values = gates.values.data();
  for (const Operation& operation : gates.operations) {
    const std::vector<int>&wires = operation.wires, &controls = operation.controls;
    if (operation.gate == Operation::kProject) {
      moves.push_back({Kind::kProject, wires[0], operation.digits[0]});
    } else if (kind_of(operation) == GateKind::kChannel) {
      const int number = known_channels.get(operation, values, [&] {
        channels.push_back(channel_for(operation, values));
        return int(channels.size()) - 1;
      });
      moves.push_back({Kind::kNoise, int(noisy_wires.size()), number});
      noisy_wires.insert(noisy_wires.end(), wires.begin(), wires.end());
    } else {
      const auto wire_at = [&](size_t i) {
        return i < controls.size() ? controls[i] : wires.at(i - controls.size());
      };
      for (const Move& move :
           known_gates.get(operation, values, [&] { return moves_for(operation, values); })) {
        const int other = move.kind == Kind::kCnot ? wire_at(move.other) : move.other;
        moves.push_back({move.kind, wire_at(move.wire), other});
      }
    }
    starts.push_back(moves.size());
  }
}

void CliffordCircuit::require_chances() const {
  for (const Channel& channel : channels) {
    const std::vector<double>& weights = channel.mixture.weights;
    const double total = std::reduce(weights.begin(), weights.end(), channel.mixture.identity);
    if (std::abs(total - 1) > sampling::kTraceTolerance) sampling::fail_on_trace();
  }
}

}  // namespace ketjit::runtime::stabilizer
