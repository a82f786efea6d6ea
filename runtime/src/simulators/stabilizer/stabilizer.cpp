// Clifford gates, Pauli noise, measurements and resets, on any number of wires.
#include <algorithm>
#include <cmath>

#include "simulators/sampling/ensemble.hpp"
#include "simulators/stabilizer/exact.hpp"
#include "simulators/stabilizer/frames.hpp"
#include "simulators/stabilizer/pullback.hpp"
#include "support/error.hpp"

namespace ketjit::runtime::stabilizer {
namespace {

using namespace sampling;

constexpr int64_t kShotsAtOnce = 1 << 14;
// Of the sum of words. Without noise the walk is quick, so little is lost by giving up early.
constexpr size_t kMostTerms = 1 << 16, kMostTermsWithoutNoise = 1 << 10;
constexpr double kLeastCertainWeight = 1e-12;

struct CliffordPassage final : Passage {
  explicit CliffordPassage(const NumberedOperations& gates) : circuit(gates) {
    circuit.require_chances();
    for (const Move& move : circuit.moves) {
      const bool is_noise = move.kind == Move::Kind::kNoise;
      if (is_noise) add_site(steps, steps + 1, circuit.channel_of(move).chance);
      ++steps;
    }
  }

  CliffordCircuit circuit;
};

class PureTableau final : public PureState {
 public:
  explicit PureTableau(int wires) : tableau_(wires) {}

  std::unique_ptr<PureState> copy() const override { return std::make_unique<PureTableau>(*this); }

  void advance(const Passage& passage, size_t first, size_t end) override {
    for (size_t i = first; i < end; ++i) tableau_.apply(circuit_of(passage).moves[i]);
  }

  std::vector<double> chances_of_jumps(const Passage& passage, size_t site) override {
    return circuit_of(passage).channel_of(noise_at(passage, site)).mixture.weights;
  }

  void jump(const Passage& passage, size_t site, size_t which) override {
    const Move& noise = noise_at(passage, site);
    uint32_t word = circuit_of(passage).channel_of(noise).mixture.words[which];
    for (int i = 0; word != 0; ++i, word >>= 2) {
      tableau_.apply({Move::Kind::kPauli, circuit_of(passage).wire_of(noise, i), int(word & 3)});
    }
  }

  double chance_of_one(int wire) override { return tableau_.chance_of_one(wire); }

  void sample(const Draw& draw, const std::function<void(const BitRows&)>& take) override {
    for (int64_t shot = 0; shot < draw.shots;) {
      std::vector<Random> streams;
      while (std::ssize(streams) < kShotsAtOnce && shot < draw.shots) {
        streams.push_back(draw.random.fork(shot++));
      }
      take({draw.wires, sample_each(draw.wires, streams)});
    }
  }

  std::vector<uint64_t> sample_each(const std::vector<int>& wires,
                                    std::span<Random> streams) override {
    return tableau_.sample(wires, streams);
  }

 private:
  static const CliffordCircuit& circuit_of(const Passage& passage) {
    return static_cast<const CliffordPassage&>(passage).circuit;
  }
  static const Move& noise_at(const Passage& passage, size_t site) {
    return circuit_of(passage).moves[passage.sites[site].first];
  }

  Tableau tableau_;
};

// A branch without shots: a tableau until noise comes, and from then on the moves that follow it.
class ExactBranch final : public SimulatedState {
 public:
  explicit ExactBranch(const Setup& setup) : setup_(setup), tableau_(setup.wires) {}

  std::shared_ptr<SimulatedState> copy() const override {
    return std::make_shared<ExactBranch>(*this);
  }

  void apply(const Prepared& prepared, const Parameters& parameters) override {
    const NumberedOperations gates = static_cast<const Unbound&>(prepared).bind(parameters);
    is_finite_ &= gates.is_finite();
    if (!is_finite_) return;
    const auto circuit = std::make_shared<const CliffordCircuit>(gates);
    std::span<const Move> moves = circuit->moves;
    for (; history_.empty() && !moves.empty() && moves[0].kind != Move::Kind::kNoise;
         moves = moves.subspan(1)) {
      const Move& move = moves[0];
      if (move.kind == Move::Kind::kProject) {
        const double one = tableau_.chance_of_one(move.wire);
        weight_ = (move.other ? one : 1 - one) * weight_before_measuring();
      }
      tableau_.apply(move);
    }
    if (!moves.empty()) history_.push_back({circuit, moves});
  }

  OutcomeWeights weigh(const Measurement& measurement, int64_t, Random) override {
    const double scale = history_.empty() && weight_ != 0 ? weight_before_measuring() / weight_ : 1;
    const double total = expect({}), bias = expect({{measurement.wire, 2}});
    return {{scale * (total + bias) / 2, scale * (total - bias) / 2}};
  }

  void read(const std::shared_ptr<const Prepared>& prepared, const Parameters& parameters,
            std::span<double* const> results, Random) override {
    const std::vector<Readout>& readouts = static_cast<const Unbound&>(*prepared).readouts;
    const Expect own = [&](const Word& word) { return expect(word); };
    for (size_t i = 0; i < readouts.size(); ++i) {
      if (results[i]) read_exactly(readouts[i], parameters.components[0], own, results[i]);
    }
  }

  void normalise() override { weight_ /= expect({}); }

  bool can_be_sampled() const override { return false; }
  void sample(const Draw&, std::function<void(const BitRows&)>) override {}

 private:
  struct Part {
    std::shared_ptr<const CliffordCircuit> circuit;
    std::span<const Move> moves;
  };

  // One random branch is divided by the weight of its last outcome, since all might underflow.
  double weight_before_measuring() const { return setup_.one_branch ? 1 : weight_; }

  double expect(const Word& word) const {
    if (!is_finite_) return NAN;
    if (history_.empty()) return weight_ * tableau_.expectation(word);
    Pullback observable(setup_.wires, 0, word);
    try {
      for (auto part = history_.rbegin(); part != history_.rend(); ++part) {
        observable.pass(part->moves, *part->circuit, kMostTerms);
      }
    } catch (const Pullback::GivesUp&) {
      fail("Exact results of this noisy circuit depend on too many of its mid-circuit ",
           "measurements at once. Use shots",
           setup_.one_branch ? ", and qml.sample for its outcomes." : ".");
    }
    return weight_ * observable.value_in(tableau_);
  }

  const Setup& setup_;
  Tableau tableau_;
  double weight_ = 1;  // Of the tableau.
  std::vector<Part> history_;
  bool is_finite_ = true;
};

class Stabilizer final : public Simulator, Sampler {
 public:
  explicit Stabilizer(const Setup& setup) : setup_(setup) {}

  double bytes(int, bool) const override { return Tableau::bytes(setup_.wires); }

  std::shared_ptr<const Prepared> prepare(const Blueprint& blueprint) const override {
    return std::make_shared<Unbound>(blueprint);
  }

  std::shared_ptr<SimulatedState> start(int) override {
    // The one option says that a random branch draws its noise too.
    const bool draws_noise = setup_.shots > 0 || (setup_.one_branch && !setup_.options.empty());
    if (!draws_noise) return std::make_shared<ExactBranch>(setup_);
    return make_ensemble(
        setup_, std::make_unique<PureTableau>(setup_.wires), bytes(0, false),
        [](NumberedOperations gates, const Setup&) -> std::shared_ptr<const Passage> {
          return std::make_shared<CliffordPassage>(gates);
        });
  }

  const Sampler* as_sampler() const override { return this; }

 private:
  bool is_worth_trying(const Program& program) const override {
    return setup_.shots > 0 || program.has_feedback;
  }

  std::optional<Delivery> sample(const Order& order) const override { return sample_frames(order); }

  bool evaluate(const Script& script, std::span<double* const> results) const override try {
    const CliffordCircuit circuit(script.gates);
    const auto pull = [&](const Word& word, Operand bit) {
      Pullback observable(setup_.wires, script.bits, word, bit);
      observable.pass(script, circuit,
                      circuit.channels.empty() ? kMostTermsWithoutNoise : kMostTerms);
      return observable.value();
    };
    const double weight = pull({}, {});
    if (weight < kLeastCertainWeight) return false;
    const Expect expect = [&](const Word& word) { return pull(word, {}); };
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i]) continue;
      const std::vector<Operand>& integers = script.read[i];
      if (integers.empty()) {
        read_exactly(script.ending.readouts[i], script.values.data(), expect, results[i]);
      }
      for (size_t j = 0; j < integers.size(); ++j) {
        const Operand one = integers[j];
        if (one.kind == Operand::Kind::kInteger) return false;
        results[i][j] += one.varies() ? (weight - pull({}, one)) / 2 : weight * double(one.number);
      }
    }
    return true;
  } catch (const Pullback::GivesUp&) {
    return false;
  }

  const Setup& setup_;
};

}  // namespace
}  // namespace ketjit::runtime::stabilizer

namespace ketjit::runtime {

std::unique_ptr<Simulator> make_stabilizer(const Setup& setup) {
  return std::make_unique<stabilizer::Stabilizer>(setup);
}

}  // namespace ketjit::runtime
