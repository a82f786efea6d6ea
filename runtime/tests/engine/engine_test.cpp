// Compares the engine with the reference on random circuits, in every configuration.
// Usage: engine_test [CIRCUITS [FIRST_SEED [INSTRUCTION_SET]]]
#include <atomic>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include "random_circuit.hpp"
#include "reference.hpp"
#include "simulators/dense/engine/backend.hpp"

namespace ketjit {
extern const InstructionSet kWide;
}

namespace {

using namespace reference;
using Reals = std::vector<double>;

std::string context;
std::atomic<int> failures, checks;

void expect(bool condition, const std::string& what) {
  ++checks;
  if (!condition && ++failures <= 20) std::printf("FAILED %s: %s\n", context.c_str(), what.c_str());
}

double dot(const Reals& a, const Reals& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// The results, end to end, with their derivatives.
Duals simulate(const RandomCircuit& circuit, const Parameters& parameters,
               std::vector<size_t>& sizes) {
  NaiveSimulator simulator(circuit.reg, parameters);
  simulator.apply(circuit.operations);
  Duals all;
  sizes.clear();
  for (const Readout& readout : circuit.readouts) {
    const Duals result = simulator.read(readout);
    all.insert(all.end(), result.begin(), result.end());
    sizes.push_back(result.size());
  }
  return all;
}

// A circuit with directions, cotangents, a batch, and what the reference makes of them. A gradient
// is checked by its product with the second direction, which is zero at the slots that are not
// wanted.
class Case {
 public:
  Case(unsigned seed, const Register& reg) : circuit_(seed, reg) {
    const size_t slots = circuit_.values.size();
    parts_ = {circuit_.values, circuit_.direction(), circuit_.direction(), circuit_.direction()};
    const size_t unwanted = circuit_.below(2) ? circuit_.below(slots + 1) : 0;
    std::fill_n(parts_[2].begin(), unwanted, 0);
    for (size_t i = 0; i < slots; ++i) {
      wanted_.push_back(parts_[2][i] != 0);
      parts_[3][i] *= wanted_[i];
    }
    expected_ = simulate(circuit_, parameters(2), sizes_);
    for (const Dual& x : expected_) {
      for (int c = 0; c < 4; ++c) scale_ = std::max(scale_, std::abs(x.part(c)));
    }
    cotangent_ = circuit_.uniforms(expected_.size());

    split_ = circuit_.below(slots + 1);
    const int batch = index_bits(reg) > 8 ? 1 + circuit_.below(2) : 1 + circuit_.below(19);
    for (int element = 0; element < batch; ++element) {
      Reals row = circuit_.values;
      for (size_t i = split_; element && i < slots; ++i)
        row[i] += 0.1 * circuit_.uniform() * !circuit_.constant[i];
      batch_expected_.push_back(
          simulate(circuit_, {2, {row.data(), nullptr, parts_[2].data()}}, sizes_));
      batch_values_.insert(batch_values_.end(), row.begin(), row.end());
    }
    batch_cotangents_ = circuit_.uniforms(batch * expected_.size());
  }

  void check_reference_by_differences() const {
    // Large angles have too few digits left for a difference.
    if (std::ranges::any_of(circuit_.values, [](double x) { return std::abs(x) > 1e3; })) return;
    constexpr double kStep = 1e-6;
    std::array<Duals, 2> sides;
    std::vector<size_t> sizes;
    for (int side = 0; side < 2; ++side) {
      auto moved = parts_;
      for (size_t i = 0; i < moved[0].size(); ++i) {
        for (int c : {0, 1}) moved[c][i] += (side ? kStep : -kStep) * parts_[c + 2][i];
      }
      sides[side] = simulate(circuit_, {1, {moved[0].data(), moved[1].data()}}, sizes);
    }
    for (size_t i = 0; i < expected_.size(); ++i) {
      for (int c : {0, 1}) {
        const double slope = (sides[1][i].part(c) - sides[0][i].part(c)) / (2 * kStep);
        expect(std::abs(slope - expected_[i].part(c + 2)) <= 1e-5 * scale_, "finite differences");
      }
    }
  }

  // Returns all that it computed, to compare runs bit for bit.
  Reals check(bool single) const {
    Register reg = circuit_.reg;
    reg.single = single;
    Reals all;
    for (int order = 0; order <= 2; ++order) check_state(reg, order, all);
    for (bool summed : {false, true}) check_batch(reg, summed, all);
    return all;
  }

 private:
  Parameters parameters(int order) const {
    Parameters out{.order = order};
    for (int c = 0; c < 1 << order; ++c) out.components[c] = parts_[c].data();
    return out;
  }

  template <typename T>
  std::vector<T*> by_readout(T* data) const {
    std::vector<T*> out;
    for (size_t size : sizes_) out.push_back(std::exchange(data, data + size));
    return out;
  }

  void close(const Register& reg, double got, double expected, const char* what,
             double terms = 1) const {
    const bool ok =
        std::abs(got - expected) <= (reg.single ? 2e-4 : 2e-8) * scale_ * std::sqrt(terms);
    expect(ok, ok ? ""
                  : std::string(what) + ": " + std::to_string(got) + " for " +
                        std::to_string(expected));
  }

  void check_state(const Register& reg, int order, Reals& all) const {
    // In two stretches, as a branch walk applies it.
    const std::span operations(circuit_.operations);
    size_t middle = order == 1 ? operations.size() : operations.size() / 2;
    while (middle < operations.size() && operations[middle].merged) ++middle;
    State first(reg, order);
    first.apply(*make_plan(reg, operations.first(middle), {}), parameters(order));
    State state = first;
    state.apply(*make_plan(reg, operations.subspan(middle), {}), parameters(order));

    const auto plan = make_plan(reg, operations, circuit_.readouts);
    Reals results(expected_.size());
    state.read(*plan, parameters(order), by_readout(results.data()));
    for (size_t i = 0; i < results.size(); ++i) {
      close(reg, results[i], expected_[i].part((1 << order) - 1), "result");
    }
    all.insert(all.end(), results.begin(), results.end());
    if (order == 2) return;

    std::array<Reals, 2> gradients;
    gradients.fill(Reals(wanted_.size()));
    std::move(state).pull(*plan, parameters(order), by_readout(cotangent_.data()),
                          {gradients[0].data(), gradients[1].data()}, wanted_.data());
    for (int c = 0; c <= order; ++c) {
      double expected = 0;
      for (size_t i = 0; i < results.size(); ++i)
        expected += cotangent_[i] * expected_[i].part(2 + c);
      const double got = dot(gradients[c], parts_[2]) + (c ? dot(gradients[0], parts_[3]) : 0);
      close(reg, got, expected, c ? "gradient's tangent" : "gradient", results.size());
      all.push_back(got);
    }
  }

  // The slots before the split are shared by the batch.
  void check_batch(const Register& reg, bool summed, Reals& all) const {
    const int64_t batch = batch_expected_.size(), slots = wanted_.size(), size = expected_.size();
    Reals results(batch * size), gradients(batch * slots + 1);
    Job job{.batch = batch, .banks = {}, .results = {}, .cotangents = {}};
    const int64_t gradient_stride = summed ? 0 : slots;
    job.banks = {{split_, {batch_values_.data(), 0}, {gradients.data(), gradient_stride}},
                 {slots - split_,
                  {batch_values_.data() + split_, slots},
                  {gradients.data() + split_, slots}}};
    for (double* row : by_readout(results.data())) job.results.push_back({row, summed ? 0 : size});
    for (const double* row : by_readout(batch_cotangents_.data()))
      job.cotangents.push_back({row, size});
    evaluate(*make_plan(reg, circuit_.operations, circuit_.readouts), job);

    Reals expected(batch * size), slopes(batch), expected_slopes(batch);
    for (int64_t e = 0; e < batch; ++e) {
      for (int64_t i = 0; i < size; ++i) {
        expected[summed ? i : e * size + i] += batch_expected_[e][i].part(0);
        expected_slopes[summed ? 0 : e] +=
            batch_cotangents_[e * size + i] * batch_expected_[e][i].part(2);
      }
      for (int64_t i = 0; i < slots; ++i)
        slopes[summed ? 0 : e] += gradients[e * slots + i] * parts_[2][i];
    }
    for (size_t i = 0; i < results.size(); ++i)
      close(reg, results[i], expected[i], "batch result", batch);
    for (int64_t e = 0; e < batch; ++e)
      close(reg, slopes[e], expected_slopes[e], "batch gradient", batch * size);
    all.insert(all.end(), results.begin(), results.end());
    all.insert(all.end(), slopes.begin(), slopes.end());
  }

  RandomCircuit circuit_;
  std::array<Reals, 4> parts_;
  std::vector<uint8_t> wanted_;
  std::vector<size_t> sizes_;
  Duals expected_;
  Reals cotangent_;
  double scale_ = 1;

  int64_t split_;
  Reals batch_values_, batch_cotangents_;
  std::vector<Duals> batch_expected_;
};

std::vector<const InstructionSet*> instruction_sets() {
  std::vector<const InstructionSet*> sets{&kWide};
  for (const char* name : {"baseline", "avx2", "avx512"}) {
    try {
      sets.push_back(&find_instruction_set(name));
    } catch (const std::invalid_argument&) {
      std::printf("This machine lacks %s.\n", name);
    }
  }
  return sets;
}

// With these limits, small circuits have many tiles, sections, threads and recomputations.
Settings cramped(const InstructionSet* set) {
  return {.instruction_set = set,
          .tile_bytes = 256,
          .section_packs = 40,
          .checkpoint_bytes = 4096,
          .threaded_work = 1};
}

void check_random_circuit(unsigned seed, const std::vector<const InstructionSet*>& sets) {
  const bool mixed = seed % 4 == 3;
  // A few are large enough for several tiles and full tables under the usual limits.
  const int wires = seed % 53 == 52 ? (mixed ? 7 : 15) : 1 + int(seed / 4 % (mixed ? 6 : 12));
  const Register reg{.wires = wires, .mixed = mixed};
  context = "seed " + std::to_string(seed);
  const Case one(seed, reg);
  if (index_bits(reg) <= 6) one.check_reference_by_differences();
  for (const InstructionSet* set : sets) {
    for (bool single : {false, true}) {
      const std::string name =
          "seed " + std::to_string(seed) + " " + set->name + (single ? " single" : "");
      context = name;
      override_settings({.instruction_set = set});
      one.check(single);
      context = name + " cramped";
      override_settings(cramped(set));
      set_thread_count(3);
      const Reals threaded = one.check(single);
      if (set != sets[seed % sets.size()]) continue;
      set_thread_count(1);
      expect(one.check(single) == threaded, "the same bits on one thread");
      context = name + " unfused";
      override_settings({.instruction_set = set, .fusion = false});
      one.check(single);
    }
  }
}

void check_concurrent_callers(const InstructionSet* set) {
  context = "concurrent callers";
  override_settings(cramped(set));
  set_thread_count(3);
  const Case one(1, {.wires = 10});
  const Reals alone = one.check(false);
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i)
    threads.emplace_back([&] { expect(one.check(false) == alone, "the same bits"); });
  for (std::thread& thread : threads) thread.join();
}

State rotated(const Register& reg, double angle, double tangent = 0) {
  Operation op;
  op.gate = gate_id("RY");
  op.wires = {1};
  State state(reg, 1);
  state.apply(*make_plan(reg, {&op, 1}, {}), {1, {&angle, &tangent}});
  return state;
}

void check_weights_and_samples(bool mixed) {
  context = mixed ? "mixed samples" : "samples";
  const Register reg{.wires = 3, .mixed = mixed};
  State state = rotated(reg, 2 * std::acos(0.6));
  state.scale(0.5);
  expect(std::abs(state.weights(1)[0] - 0.18) + std::abs(state.weights(1)[1] - 0.32) < 1e-14,
         "weights");
  expect(state.weights(0)[1] == 0, "the weight of an untouched wire");
  const Reals points{0, 0.35, 0.37, std::nextafter(1.0, 0.0)};
  std::vector<uint64_t> indices(4, 99);
  state.sample(points, indices);
  expect(indices == std::vector<uint64_t>{0, 0, 2, 2}, "samples");
  expect(rotated(reg, 0, 1).weights_with_tangents(1)[1] == (mixed ? 0 : 0.25),
         "a tangent's weight");
  const State broken = rotated(reg, NAN);
  broken.sample(points, indices);
  expect(std::isnan(broken.weights(1)[0]) && indices.back() < 8, "NaN");
}

void check_nan_behind_a_control_that_is_off(const char* gate) {
  context = gate;
  Operation op;
  op.gate = gate_id(gate);
  op.wires = {0, 1};
  const Register reg{.wires = 8};
  const double angle = NAN;
  State state(reg, 0);
  state.apply(*make_plan(reg, {&op, 1}, {}), {0, {&angle}});
  expect(std::isnan(state.weights(5)[0]), "NaN");
}

void check_interruption(const InstructionSet* set) {
  context = "interruption";
  override_settings(cramped(set));
  const Case one(2, {.wires = 11});
  set_interrupt_check([] { throw std::runtime_error("stop"); });
  std::string message;
  try {
    one.check(false);
  } catch (const std::runtime_error& error) {
    message = error.what();
  }
  expect(message == "stop", "the check's exception arrives");
  set_interrupt_check(nullptr);
  one.check(false);
}

}  // namespace

int main(int argc, char** argv) {
  const unsigned count = argc > 1 ? std::stoul(argv[1]) : 96,
                 first = argc > 2 ? std::stoul(argv[2]) : 0;
  auto sets = instruction_sets();
  if (argc > 3) std::erase_if(sets, [&](auto* set) { return std::string(argv[3]) != set->name; });
  constexpr int kSkipped = 77;
  if (sets.empty()) return kSkipped;
  for (unsigned seed = first; seed < first + count; ++seed) check_random_circuit(seed, sets);
  check_concurrent_callers(sets.back());
  for (bool mixed : {false, true}) check_weights_and_samples(mixed);
  for (const char* gate : {"CRX", "CRZ"}) check_nan_behind_a_control_that_is_off(gate);
  check_interruption(sets.back());
  std::printf("%d of %d checks failed.\n", failures.load(), checks.load());
  return failures != 0;
}
