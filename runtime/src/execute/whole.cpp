#include "execute/whole.hpp"

#include <algorithm>
#include <mutex>

#include "execute/bases.hpp"
#include "execute/estimates.hpp"
#include "execute/results.hpp"
#include "program/transcriber.hpp"

namespace ketjit::runtime {
namespace {

using namespace sampling;
using Kind = Readout::Kind;

// Each basis takes a run of its own. Without noise, the walk takes all of them in two.
constexpr size_t kMostBasesOnAStateVector = 16;

// Adds up the lots of one basis. Its sums are whole numbers, so their order leaves no trace.
class Tally {
 public:
  Tally(const Script& script, const Query& query, const Basis& basis, bool takes_values)
      : script_(script),
        query_(query),
        basis_(basis),
        takes_values_(takes_values),
        wires_(lettered(basis.letters)),
        positions_(basis.letters.size()),
        parities_(basis.terms.size()) {
    for (size_t i = 0; i < wires_.size(); ++i) positions_[wires_[i]] = i;
  }

  const std::vector<int>& wires() const { return wires_; }

  void take(const Lot& lot) {
    for (size_t i = 0; takes_values_ && i < query_.readouts.size(); ++i) {
      if (query_.results[i] && is_samples(query_.readouts[i])) write_samples(lot, i);
    }
    const std::lock_guard lock(mutex_);
    for (size_t i = 0; i < parities_.size(); ++i) {
      for (size_t row = 0; row < lot.lanes.size(); ++row) {
        int parity = 0;
        for (const int wire : basis_.terms[i].term->wires) parity ^= bit(lot, row, wire);
        parities_[i] += parity ? -shots_in(lot, row) : shots_in(lot, row);
      }
    }
    for (size_t i = 0; takes_values_ && i < query_.readouts.size(); ++i) {
      if (query_.results[i]) add_counts(lot, i);
    }
  }

  void finish() const {
    for (size_t i = 0; i < parities_.size(); ++i) {
      const Basis::Term& term = basis_.terms[i];
      *term.result += query_.values[term.term->slot] * static_cast<double>(parities_[i]);
    }
  }

 private:
  static int64_t shots_in(const Lot& lot, size_t row) {
    return lot.rows.repeats.empty() ? 1 : lot.rows.repeats[row];
  }

  int bit(const Lot& lot, size_t row, int wire) const {
    return BitRows::get(lot.rows.row(row), positions_[wire]);
  }

  void add_counts(const Lot& lot, size_t number) const {
    const Readout& readout = query_.readouts[number];
    double* const result = query_.results[number];
    const std::vector<Operand>& integers = script_.read[number];
    if (readout.kind != Kind::kProbabilities && readout.kind != Kind::kMean) return;
    for (size_t row = 0; row < lot.lanes.size(); ++row) {
      const auto shots = static_cast<double>(shots_in(lot, row));
      int64_t index = 0;
      for (const int wire : readout.wires) index = 2 * index + bit(lot, row, wire);
      if (readout.kind == Kind::kProbabilities) result[index] += shots;
      for (size_t j = 0; j < integers.size(); ++j) {
        result[j] += shots * static_cast<double>(lot.ledger.get(integers[j], lot.lanes[row]));
      }
    }
  }

  void write_rows(const Lot& lot, size_t number, auto entry) const {
    const int64_t width = width_of(query_.readouts[number], 0);
    double* out = query_.results[number] + lot.first_shot * width;
    for (size_t row = 0; row < lot.lanes.size(); ++row) {
      for (int64_t j = 0; j < width; ++j) out[j] = static_cast<double>(entry(row, j));
      const int64_t shots = shots_in(lot, row);
      for (int64_t k = 1; k < shots; ++k) std::copy_n(out, width, out + k * width);
      out += shots * width;
    }
  }

  void write_samples(const Lot& lot, size_t number) const {
    const Readout& readout = query_.readouts[number];
    const std::vector<Operand>& integers = script_.read[number];
    if (readout.kind == Kind::kSamples) {
      return write_rows(lot, number,
                        [&](size_t row, int64_t j) { return bit(lot, row, readout.wires[j]); });
    }
    if (integers.empty()) return;
    if (std::ssize(integers) == readout.size) {
      return write_rows(lot, number, [&](size_t row, int64_t j) {
        return exact_sample(lot.ledger.get(integers[j], lot.lanes[row]),
                            Site{script_.ending.readout_sites[number]});
      });
    }
    // There are fewer reals than bits, so they are packed.
    static_assert(64 % kBitsPerReal == 0);
    std::vector<Plane> planes;
    for (const Operand& one : integers) planes.push_back(lot.ledger.plane(one));
    const std::vector<uint64_t> words = transpose(planes, lot.ledger.words());
    const size_t width = (planes.size() + 63) / 64;
    write_rows(lot, number, [&](size_t row, size_t j) {
      const uint64_t word = words[lot.lanes[row] * width + j * kBitsPerReal / 64];
      return static_cast<int32_t>(word >> j * kBitsPerReal % 64 & ((1 << kBitsPerReal) - 1));
    });
  }

  const Script& script_;
  const Query& query_;
  const Basis& basis_;
  const bool takes_values_;
  const std::vector<int> wires_;
  std::vector<size_t> positions_;
  std::mutex mutex_;
  std::vector<int64_t> parities_;
};

bool sample(const Sampler& sampler, const Setup& setup, const Script& script, Random random,
            Results& results) {
  Query query{script.ending.readouts, script.values.data(), {}, setup.shots};
  query.results.assign(results.totals().begin(), results.totals().end());
  std::vector<Basis> bases = choose_bases(query, setup.wires);
  const auto is_read = [](const std::vector<Operand>& integers) { return !integers.empty(); };
  if (bases.empty() ||
      (!bases.back().is_computational && std::ranges::any_of(script.read, is_read))) {
    bases.push_back({true, std::vector<int>(setup.wires), {}});
  }
  if (!setup.has(Feature::kChannels) && bases.size() > kMostBasesOnAStateVector) return false;
  std::optional<Delivery> delivery;
  for (size_t i = 0; i < bases.size(); ++i) {
    Basis& basis = bases[i];
    // The samples do not depend on which other results the program uses.
    for (const int wire : steady_wires(query, basis)) {
      if (basis.letters[wire] == 0) basis.letters[wire] = kZ;
    }
    Tally tally(script, query, basis, basis.is_computational);
    delivery = sampler.sample({script, tally.wires(), basis.letters, setup.shots,
                               random.fork(basis.is_computational ? 1 : i + 2),
                               [&](const Lot& lot) { tally.take(lot); }});
    if (!delivery) return false;
    tally.finish();
  }
  for (size_t i = 0; i < query.results.size(); ++i) {
    if (is_read(script.read[i])) query.results[i] = nullptr;
  }
  tally_constants(query);
  results.average_shots(delivery->acceptance);
  if (!delivery->is_shuffled) results.shuffle_samples(random.fork(0));
  return true;
}

}  // namespace

bool run_whole(const Sampler& sampler, const Setup& setup, const BoundProgram& bound, Random random,
               const std::vector<std::span<double>>& outputs) {
  if (setup.one_branch || !sampler.is_worth_trying(bound.program)) return false;
  const std::optional<Script> script = write_script(bound, setup);
  if (!script) return false;
  Setup plain = setup;
  plain.pull = false;
  Results results(plain, {}, outputs);
  results.expect(script->ending);
  const bool is_done = setup.shots > 0 ? sample(sampler, setup, *script, random, results)
                                       : sampler.evaluate(*script, results.totals());
  if (!is_done) results.clear();
  return is_done;
}

}  // namespace ketjit::runtime
