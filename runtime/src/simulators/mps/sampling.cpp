#include "simulators/mps/sampling.hpp"

#include <numeric>

#include "simulators/mps/observables.hpp"
#include "support/interrupt.hpp"

namespace ketjit::runtime::mps {
namespace {

constexpr size_t kFewWires = 6;  // Their shots are drawn from their probabilities.
constexpr int64_t kRowsAtOnce = 1024;

// The distinct outcomes of the sites before `site`, each with the state that it leaves on the bond.
struct Lot {
  int site;
  BitRows rows;
  Matrix states;  // A column for each row.
};

BitRows from_probabilities(const Chain& chain, const Draw& draw) {
  Readout readout;
  readout.kind = Readout::Kind::kProbabilities;
  readout.wires = draw.steady_wires;
  std::vector<double> weights(size_t{1} << readout.wires.size()), sums(weights.size());
  Observables({&readout, 1}, chain.size()).read(chain, nullptr, std::array{weights.data()});
  std::partial_sum(weights.begin(), weights.end(), sums.begin());
  BitRows rows{{readout.wires.rbegin(), readout.wires.rend()}};
  Random random = draw.random;
  for (int64_t left = draw.shots, outcome = std::ssize(sums); left > 0 && outcome-- > 0;) {
    const int64_t count = random.binomial(left, weights[outcome] / sums[outcome]);
    if (count == 0) continue;
    rows.words.push_back(outcome);
    rows.repeats.push_back(count);
    left -= count;
  }
  return rows;
}

// Divides the shots of each row between the outcomes of one more site.
void extend(const Lot& lot, const Matrix& site, int position, Random& random,
            std::vector<Lot>& lots) {
  const Matrix both = product(site.transposed(), lot.states);
  const int64_t bond = both.rows / 2, room = std::min(2 * both.columns, kRowsAtOnce);
  for (int64_t row = 0, made = 0; row < both.columns; ++row) {
    std::array<double, 2> weights{};
    for (int64_t i = 0; i < both.rows; ++i)
      weights[i % 2] += std::real(times(both(i, row), std::conj(both(i, row))));
    const int64_t shots = lot.rows.repeats[row];
    const int64_t ones = random.binomial(shots, weights[1] / (weights[0] + weights[1]));
    for (const int bit : {0, 1}) {
      if (ones == (bit ? 0 : shots)) continue;
      if (made++ % room == 0) {
        lots.push_back({lot.site + 1, {lot.rows.wires}, Matrix::uninitialised(bond, room)});
        lots.back().states.columns = 0;
      }
      Lot& next = lots.back();
      const std::span<uint64_t> bits = next.rows.add_row();
      std::ranges::copy(lot.rows.row(row), bits.begin());
      if (bit && position >= 0) BitRows::set(bits, position);
      next.rows.repeats.push_back(bit ? ones : shots - ones);
      const double scale = 1 / std::sqrt(weights[bit]);
      const int64_t column = next.states.columns++;
      for (int64_t i = 0; i < bond; ++i) next.states(i, column) = scale * both(bit + 2 * i, row);
    }
  }
}

}  // namespace

void draw_shots(Chain chain, const Draw& draw, const std::function<void(const BitRows&)>& take) {
  const std::vector<int>& wires = draw.steady_wires;
  if (wires.size() <= kFewWires) return take(from_probabilities(chain, draw));
  std::vector<int> positions(std::ranges::max(wires) + 1, -1);
  for (size_t i = 0; i < wires.size(); ++i) positions[wires[i]] = static_cast<int>(i);
  chain.move_centre(0);
  Random random = draw.random;
  std::vector<Lot> lots{{0, {wires, {}, {draw.shots}}, Matrix::identity(1)}};
  lots[0].rows.add_row();
  while (!lots.empty()) {
    check_interrupt();
    const Lot lot = std::move(lots.back());
    lots.pop_back();
    if (lot.site == std::ssize(positions)) {
      take(lot.rows);
    } else {
      extend(lot, chain[lot.site].value, positions[lot.site], random, lots);
    }
  }
}

}  // namespace ketjit::runtime::mps
