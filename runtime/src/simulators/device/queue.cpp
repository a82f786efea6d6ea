#include "simulators/device/queue.hpp"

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

DeviceQueue::DeviceQueue(const Setup& setup) : setup_(setup), device_(find_device(setup.device)) {}

Conditions DeviceQueue::defer(FlatCircuit& circuit, std::span<const int> read,
                              const Measurement* after) const {
  const int extra = device_->has_any_wires ? limits::kDeviceMeasurements : 0;
  auto conditions = defer_measurements(circuit.operations, read, setup_.wires + extra);
  if (conditions) return std::move(*conditions);
  fail_at(after->site, "The device ", device_->name, " needs a spare wire for each mid-circuit ",
          "measurement whose wire is used again. Give it more wires.");
}

Request& DeviceQueue::request(FlatCircuit circuit, int64_t shots, uint64_t seed) {
  gates_ += std::ssize(circuit.operations) + 1;
  return requests_.emplace_back(std::move(circuit), shots, seed);
}

void DeviceQueue::read(FlatCircuit circuit, const Measurement* after,
                       std::span<const Readout> readouts, const double* values,
                       std::span<double* const> results, Random random) {
  std::vector<int> read;
  for (const Readout& readout : readouts) {
    std::ranges::copy(wires_of(readout, setup_.wires), std::back_inserter(read));
  }
  const Conditions conditions = defer(circuit, read, after);
  Request& asked = request(std::move(circuit), 0, random.next());
  for (size_t i = 0; i < readouts.size(); ++i) {
    if (results[i]) add_readout(asked, conditions, readouts[i], values, results[i]);
  }
  if (asked.circuit().readout_count == 0) requests_.pop_back();
}

void DeviceQueue::add_readout(Request& request, const Conditions& conditions,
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
  const std::vector<int> own = wires_of(readout, setup_.wires);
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

// The first rows that belong to the branch, with the bits of its own wires, which come first.
BitRows DeviceQueue::admitted(const std::vector<double>& rows, const ConditionedWires& wires,
                              std::vector<int> own, int64_t most) const {
  BitRows shots{std::move(own)};
  const size_t width = wires.all().size();
  for (size_t at = 0; at < rows.size() && std::cmp_less(shots.size(), most); at += width) {
    const double* const bits = &rows[at];
    if (std::any_of(bits, bits + width, [](double bit) { return bit != 0 && bit != 1; })) {
      fail_with(Fault::kDevice, "", "The device ", device_->name,
                " returned a sample that is neither 0 nor 1.");
    }
    if (!wires.admits(bits)) continue;
    const std::span<uint64_t> row = shots.add_row();
    for (size_t i = 0; i < shots.wires.size(); ++i) {
      if (bits[i] == 1) BitRows::set(row, i);
    }
  }
  return shots;
}

void DeviceQueue::sample(FlatCircuit circuit, const Measurement* after, const Draw& draw,
                         Take take) {
  const ConditionedWires wires(draw.wires, defer(circuit, draw.wires, after));
  if (wires.all().empty()) return take({{}, {0}, {draw.shots}});
  Random random = draw.random;
  if (!after) {
    const std::vector<double>& rows =
        request(std::move(circuit), draw.shots, random.next()).read(KETJIT_SAMPLES, draw.wires);
    return afterwards([=, this, &rows] { take(admitted(rows, wires, draw.wires, draw.shots)); });
  }
  // The branch has about its share of all the shots. Where that falls short, more are run.
  int64_t shots = setup_.shots + setup_.shots / 4;
  for (int64_t done = 0; done < draw.shots; shots *= 2) {
    check_interrupt();
    if (shots > limits::kDeviceRetries * std::max<int64_t>(setup_.shots, 1024)) {
      fail_with(Fault::kDevice, after->site, "The device ", device_->name, " does not repeat the ",
                "outcomes of the mid-circuit measurements that it gave before.");
    }
    Request again(circuit, shots, random.next());
    const std::vector<double>& rows = again.read(KETJIT_SAMPLES, wires.all());
    const KetjitCircuit asked = again.circuit();
    device_->run({&asked, 1});
    const BitRows found = admitted(rows, wires, draw.wires, draw.shots - done);
    done += found.size();
    take(found);
  }
}

void DeviceQueue::run() {
  std::vector<KetjitCircuit> circuits;
  for (const Request& request : requests_) circuits.push_back(request.circuit());
  if (!circuits.empty()) device_->run(circuits);
  for (const auto& step : afterwards_) step();
  afterwards_.clear();
  requests_.clear();
  gates_ = 0;
}

}  // namespace ketjit::runtime
