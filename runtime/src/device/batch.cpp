#include "device/batch.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>
#include <utility>

#include "support/error.hpp"
#include "support/interrupt.hpp"
#include "support/limits.hpp"

namespace ketjit::runtime {
namespace {

using Kind = Readout::Kind;

bool is_finite(const Program& program) {
  return std::ranges::all_of(program.operations, [&](const Operation& operation) {
    const double* const first = program.values.data() + operation.slot;
    return std::all_of(first, first + reals_of(operation),
                       [](double x) { return std::isfinite(x); });
  });
}

std::vector<int> wires_of(const Readout& readout, int register_wires) {
  std::vector<int> wires = readout.wires;
  if (readout.kind == Kind::kState) {
    wires.resize(register_wires);
    std::iota(wires.begin(), wires.end(), 0);
  }
  for (const PauliTerm& term : readout.terms) {
    wires.insert(wires.end(), term.wires.begin(), term.wires.end());
  }
  return wires;
}

}  // namespace

DeviceBatch::DeviceBatch(const Settings& settings)
    : settings_(settings), device_(find_device(settings.device)) {}

void DeviceBatch::check(const Measurement& measurement, int64_t depth, int64_t branches) const {
  if (role() != Device::Role::kRuns) {
    const bool sees_all = role() == Device::Role::kSeesAll;
    const int64_t most = sees_all ? limits::kExportedMeasurements : limits::kCountedMeasurements;
    if (depth >= most) {
      fail_at(measurement.site, "This circuit cannot be written out: it has more than ", most,
              " mid-circuit measurements in a row, as a loop that waits for an outcome does.");
    }
    if (branches > limits::kExportedBranches) {
      fail_at(measurement.site, "This circuit cannot be written out: its mid-circuit measurements ",
              "have more than ", limits::kExportedBranches, " combinations of outcomes.");
    }
    return;
  }
  if (depth >= limits::kDeviceMeasurements) {
    fail_at(measurement.site, "The device ", device_->name, " can do at most ",
            limits::kDeviceMeasurements,
            " mid-circuit measurements in one circuit. Use a built-in simulator.");
  }
  if (measurement.postselect >= 0 && settings_.shots > 0) {
    fail_at(measurement.site, "The device ", device_->name, " cannot postselect a mid-circuit ",
            "measurement with shots. Sample its outcome, and select afterwards.");
  }
}

Conditions DeviceBatch::defer(Program& program, std::span<const int> read,
                              const Measurement* after) const {
  const int extra = device_->has_any_wires ? limits::kDeviceMeasurements : 0;
  auto conditions = defer_measurements(program.operations, read, settings_.reg.wires + extra);
  if (conditions) return std::move(*conditions);
  fail_at(after->site, "The device ", device_->name, " needs a spare wire for each mid-circuit ",
          "measurement whose wire is used again. Give it more wires.");
}

Request& DeviceBatch::request(Program program, int64_t shots, uint64_t seed) {
  gates_ += std::ssize(program.operations) + 1;
  return requests_.emplace_back(std::move(program), shots, seed);
}

void DeviceBatch::add(Program program, const Measurement* after, const Query& query, Random random,
                      std::function<void()> done) {
  if (!is_finite(program)) {
    poison(query, settings_.reg.wires);
  } else if (query.shots == 0) {
    add_exact(std::move(program), after, query, random);
  } else {
    tally_constants(query);
    uint64_t label = 0;
    for (Basis& basis : choose_bases(query, settings_.reg.wires)) {
      const Random stream = random.fork(basis.is_computational ? 0 : ++label);
      add_shots(program, after, query, std::move(basis), stream);
    }
  }
  afterwards_.push_back(std::move(done));
  // The walk may leave this branch, and with it the readouts and the gradient.
  if (after || gates_ > limits::kBatchGates) run();
}

void DeviceBatch::add_exact(Program program, const Measurement* after, const Query& query,
                            Random random) {
  std::vector<int> read;
  for (const Readout& readout : query.readouts) {
    std::ranges::copy(wires_of(readout, settings_.reg.wires), std::back_inserter(read));
  }
  const Conditions conditions = defer(program, read, after);
  Request& asked = request(std::move(program), 0, random.next());
  for (size_t i = 0; i < query.readouts.size(); ++i) {
    if (!query.results[i]) continue;
    add_readout(asked, conditions, query.readouts[i], query.values, query.results[i]);
  }
  if (asked.circuit().readout_count == 0) requests_.pop_back();
}

void DeviceBatch::add_readout(Request& request, const Conditions& conditions,
                              const Readout& readout, const double* values, double* result) {
  if (readout.kind == Kind::kExpectation || readout.kind == Kind::kMean) {
    std::vector<WeightedWord> words;
    if (readout.kind == Kind::kMean) add_conditioned({1, {}, {}}, conditions, words);
    for (const PauliTerm& term : readout.terms) {
      add_conditioned({values[term.slot], term.wires, term.letters}, conditions, words);
    }
    double constant = 0;
    for (const WeightedWord& word : words) constant += word.wires.empty() ? word.coefficient : 0;
    std::erase_if(words, [](const WeightedWord& word) { return word.wires.empty(); });
    const double* const answer = words.empty() ? nullptr : request.expect(std::move(words)).data();
    afterwards_.push_back([=, &readout] {
      const double value = constant + (answer ? *answer : 0);
      if (readout.kind == Kind::kExpectation) *result += value;
      for (int64_t j = 0; j < readout.size; ++j) result[j] += value * values[readout.slot + j];
    });
    return;
  }
  const std::vector<int> own = wires_of(readout, settings_.reg.wires);
  const ConditionedWires wires(own, conditions);
  static constexpr double kOne[] = {1, 0};
  const KetjitReadoutKind kind = readout.kind == Kind::kProbabilities ? KETJIT_PROBABILITIES
                                 : readout.kind == Kind::kState       ? KETJIT_STATE
                                                                      : KETJIT_DENSITY;
  const double* const answer = wires.all().empty() ? kOne : request.read(kind, wires.all()).data();
  afterwards_.push_back([=, &readout, size = int64_t{1} << own.size()] {
    const auto entry = [&](int64_t row, int64_t column) -> std::complex<double> {
      row = wires.extend(row);
      column = kind == KETJIT_DENSITY ? wires.extend(column) : 0;
      if (row < 0 || column < 0) return 0;
      if (kind == KETJIT_PROBABILITIES) return answer[row];
      const int64_t at = kind == KETJIT_STATE ? row : (row << wires.all().size()) + column;
      return {answer[2 * at], answer[2 * at + 1]};
    };
    for (size_t i = 0; i < readout.rows.size(); ++i) {
      const double* const factor = values + readout.slot + 2 * i;
      *result +=
          real(std::complex(factor[0], factor[1]) * entry(readout.columns[i], readout.rows[i]));
    }
    if (readout.kind == Kind::kSparse) return;
    const int64_t columns = kind == KETJIT_DENSITY ? size : 1;
    double* next = result;
    for (int64_t i = 0; i < size * columns; ++i) {
      const std::complex<double> value = entry(i / columns, i % columns);
      *next++ += value.real();
      if (kind != KETJIT_PROBABILITIES) *next++ += value.imag();
    }
  });
}

// Tallies the rows that belong to the branch, until the query has all its shots.
int64_t DeviceBatch::tally_admitted(const std::vector<double>& rows, const ConditionedWires& wires,
                                    const Query& query, const Basis& basis, int64_t done) const {
  const int total = settings_.reg.wires, words = words_for(total);
  const size_t width = wires.all().size();
  std::vector<uint64_t> shots;
  int64_t count = 0;
  for (size_t row = 0;
       done + count < query.shots && row * width < std::max<size_t>(rows.size(), !width); ++row) {
    const double* const bits = rows.data() + row * width;
    if (std::any_of(bits, bits + width, [](double bit) { return bit != 0 && bit != 1; })) {
      fail("The device ", device_->name, " returned a sample that is neither 0 nor 1.");
    }
    if (!wires.admits(bits)) continue;
    shots.resize(++count * words);
    for (size_t i = 0; i < width; ++i) {
      const int position = total - 1 - wires.all()[i];
      if (position < 0 || bits[i] == 0) continue;
      shots[(count - 1) * words + position / 64] |= uint64_t{1} << position % 64;
    }
  }
  tally(query, basis, total, shots, done);
  return count;
}

void DeviceBatch::add_shots(Program program, const Measurement* after, const Query& query,
                            Basis basis, Random random) {
  std::ranges::move(basis.rotation(), std::back_inserter(program.operations));
  std::vector<int> read;
  for (int wire = 0; wire < settings_.reg.wires; ++wire) {
    if (basis.letters[wire] != 0) read.push_back(wire);
  }
  const ConditionedWires wires(read, defer(program, read, after));
  if (wires.all().empty()) {
    tally_admitted({}, wires, query, basis, 0);
  } else if (!after) {
    const auto& rows =
        request(std::move(program), query.shots, random.next()).read(KETJIT_SAMPLES, read);
    afterwards_.push_back([=, this, &rows] { tally_admitted(rows, wires, query, basis, 0); });
  } else {
    // The branch has about its share of all the shots. Where that falls short, more are run.
    int64_t shots = settings_.shots + settings_.shots / 4;
    for (int64_t done = 0; done < query.shots; shots *= 2) {
      check_interrupt();
      if (shots > limits::kDeviceRetries * std::max<int64_t>(settings_.shots, 1024)) {
        fail_at(after->site, "The device ", device_->name, " does not repeat the outcomes of the ",
                "mid-circuit measurements that it gave before.");
      }
      Request again(program, shots, random.next());
      const std::vector<double>& rows = again.read(KETJIT_SAMPLES, wires.all());
      const KetjitCircuit circuit = again.circuit();
      device_->run({&circuit, 1});
      done += tally_admitted(rows, wires, query, basis, done);
    }
  }
}

void DeviceBatch::show(Program program, std::span<const Readout> readouts) {
  Request& shown = request(std::move(program), 0, 0);
  // Without shots, samples name wires and take no room. The first names the whole register.
  std::vector<int> all(settings_.reg.wires);
  std::iota(all.begin(), all.end(), 0);
  shown.read(KETJIT_SAMPLES, std::move(all));
  for (const Readout& readout : readouts) {
    if (readout.kind != Kind::kProbabilities && readout.kind != Kind::kSamples) continue;
    shown.read(KETJIT_SAMPLES, readout.wires);
  }
  if (gates_ > limits::kOperations) {
    fail("This circuit cannot be written out: its branches together may have at most ",
         limits::kOperations, " gates.");
  }
}

void DeviceBatch::run() {
  std::vector<KetjitCircuit> circuits;
  for (const Request& request : requests_) circuits.push_back(request.circuit());
  if (!circuits.empty()) device_->run(circuits);
  for (const auto& step : afterwards_) step();
  afterwards_.clear();
  requests_.clear();
  gates_ = 0;
}

}  // namespace ketjit::runtime
