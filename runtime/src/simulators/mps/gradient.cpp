#include "simulators/mps/gradient.hpp"

#include <cmath>

#include "support/error.hpp"
#include "support/limits.hpp"
#include "support/random.hpp"

namespace ketjit::runtime::mps {
namespace {

// Where truncation is too slight to be reported, it may not take more of a tangent than this.
constexpr double kSlightTangent = 0.03;
// The bonds of a cotangent may be so many times the state's limit.
constexpr int64_t kRoomForCotangent = 4, kRoomWhenExact = 8, kLeastRoomWhenExact = 256;

// Blocks that fit on one tape, and the state before them.
struct Lap {
  std::span<const Block> blocks;
  Chain start;
};

// The overlaps of two chains on either side of a block. They last as long as their tensors do.
class Overlaps {
 public:
  Matrix before(const Chain& bra, const Chain& ket, int site) {
    return over(
        left_, site, [&](int i) { return std::pair(bra[i].value, ket[i].value); },
        [](const Matrix& overlap, const Matrix& bra, const Matrix& ket) {
          return product(bra.with_rows(2 * bra.rows), product(overlap, ket).with_rows(2 * bra.rows),
                         Dagger::kFirst);
        });
  }

  // Its complex conjugate.
  Matrix after(const Chain& bra, const Chain& ket, int site) {
    const int last = bra.size() - 1;
    return over(
        right_, last - site,
        [&](int i) { return std::pair(bra[last - i].value, ket[last - i].value); },
        [](const Matrix& overlap, const Matrix& bra, const Matrix& ket) {
          return product(product(bra.with_rows(2 * bra.rows), overlap).with_rows(bra.rows), ket,
                         Dagger::kSecond);
        });
  }

 private:
  struct Known {
    Matrix bra, ket, overlap;
  };

  static Matrix over(std::vector<Known>& known, int count, auto tensors, auto extend) {
    Matrix overlap = Matrix::identity(1);
    for (int i = 0; i < count; ++i) {
      const auto [bra, ket] = tensors(i);
      if (i == std::ssize(known) || known[i].bra.data != bra.data ||
          known[i].ket.data != ket.data) {
        known.resize(i);
        known.push_back({bra, ket, extend(overlap, bra, ket)});
      }
      overlap = known[i].overlap;
    }
    return overlap;
  }

  std::vector<Known> left_, right_;
};

void pull_by_costate(std::span<const Lap> laps, Chain& costate, Numbers numbers) {
  Overlaps overlaps;
  int64_t wanted = 0;
  for (const Lap& lap : laps) {
    wanted += std::ranges::count_if(lap.blocks, [&](auto& one) { return one.is_wanted(numbers); });
  }
  for (size_t number = laps.size(); wanted > 0 && number-- > 0;) {
    const Lap& lap = laps[number];
    std::vector<Chain> states{lap.start};
    for (const Block& block : lap.blocks) {
      states.push_back(states.back());
      block.apply(states.back(), block.coefficients({numbers.values}));
    }
    for (size_t i = lap.blocks.size(); wanted > 0 && i-- > 0; states.pop_back()) {
      const Block& block = lap.blocks[i];
      Tape tape;
      numbers.tape = &tape;
      const Tensor coefficients = block.coefficients(numbers);
      if (coefficients.node) {
        const Mpo mpo(block.words(), block.first, block.last);
        const Tensor left{overlaps.before(costate, states[i], block.first)};
        const Tensor across = sandwich(left, costate, mpo, coefficients, states[i]);
        across.node.add(overlaps.after(costate, states[i], block.last).copy());
        tape.pull();
        --wanted;
      }
      if (wanted > 0) block.apply_adjoint(costate, coefficients.value);
    }
  }
}

// `later` is the start of the lap after these, on the tape that has just been pulled.
void pull_earlier_laps(std::span<const Lap> laps, Chain later, std::unique_ptr<Tape> later_tape,
                       Numbers numbers) {
  for (size_t number = laps.size(); number-- > 0;) {
    auto tape = std::make_unique<Tape>();
    numbers.tape = tape.get();
    Chain start = laps[number].start;
    start.follow(numbers.tape);
    Chain chain = start;
    for (const Block& block : laps[number].blocks) block.apply(chain, block.coefficients(numbers));
    for (int site = 0; site < chain.size(); ++site) {
      if (!std::ranges::equal(chain[site].value.entries(), later[site].value.entries())) {
        fail("LAPACK gave two results for one matrix, so this gradient cannot be computed.");
      }
      chain[site].node.add(later[site].node.take(1));
    }
    tape->pull();
    later = std::move(start);
    later_tape = std::move(tape);
  }
}

}  // namespace

double add_gradient(std::span<const Block> blocks, const Observables& observables, int sites,
                    BondLimits limits, const Values& values, Cotangents cotangents,
                    double* gradient) {
  std::vector<double> direction(values.size());
  Random random;
  for (double& one : direction) one = (random.next() % 2 ? 1 : -1) * (0.5 + random.uniform());
  Numbers numbers{values.component(0).data(), values.wanted().data(), direction.data(), gradient};

  // Only the last lap keeps its tape.
  std::vector<Lap> laps;
  std::unique_ptr<Tape> tape;
  Chain chain(sites, limits), last_start = chain;
  do {
    tape = std::make_unique<Tape>();
    chain.follow(numbers.tape = tape.get());
    last_start = chain;
    size_t count = 0;
    const double copy_bytes = sizeof(Tensor) * sites;  // What `pull_by_costate` holds for a block.
    for (; count < blocks.size() && tape->bytes() + copy_bytes * count < limits::kMpsTapeBytes;
         ++count) {
      blocks[count].apply(chain, blocks[count].coefficients(numbers));
    }
    laps.push_back({blocks.first(count), last_start});
    laps.back().start.follow(nullptr);
    blocks = blocks.subspan(count);
  } while (!blocks.empty());
  numbers.direction = nullptr;

  const Losses losses = chain.losses();
  const bool is_exact = losses.weight <= limits::kSilentlyDiscarded;
  if (!chain.is_finite()) {
    for (int64_t slot = 0; slot < values.size(); ++slot)
      gradient[slot] += numbers.wanted[slot] ? NAN : 0;
    return 0;
  }
  if (!losses.misses_a_direction && !(is_exact && losses.tangent > kSlightTangent)) {
    chain.drop_tangents();
    observables.pull(chain, numbers, cotangents);
    pull_earlier_laps(std::span(laps).first(laps.size() - 1), last_start, std::move(tape), numbers);
    return 0;
  }
  chain.follow(numbers.tape = nullptr);
  tape.reset();
  observables.pull(chain, numbers, cotangents);
  const int64_t most = std::min<int64_t>(limits.most_rank, INT32_MAX);
  const int64_t room =
      is_exact ? std::max(kRoomWhenExact * most, kLeastRoomWhenExact) : kRoomForCotangent * most;
  Chain costate = observables.costate(chain, numbers.values, cotangents, {room});
  pull_by_costate(laps, costate, numbers);
  return costate.losses().weight;
}

}  // namespace ketjit::runtime::mps
