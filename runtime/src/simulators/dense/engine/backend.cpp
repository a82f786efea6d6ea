#include "simulators/dense/engine/backend.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "simulators/dense/engine/engine.hpp"
#include "simulators/dense/engine/threads.hpp"

namespace ketjit {

extern const InstructionSet kBaseline, kAvx2, kAvx512;

namespace {

// The best comes first.
std::vector<const InstructionSet*> supported() {
  std::vector<const InstructionSet*> sets;
#ifdef KETJIT_X86_KERNELS
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
      sets.push_back(&kAvx512);
    }
    sets.push_back(&kAvx2);
  }
#endif
  sets.push_back(&kBaseline);
  return sets;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

int threads_from_environment() {
  const std::string text = variable("KETJIT_THREADS");
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (!text.empty() && (error != std::errc{} || *end || count < 0 || count > kMaxThreads)) {
    throw std::invalid_argument("KETJIT_THREADS is '" + text +
                                "', but must be a number from 1 to " + std::to_string(kMaxThreads) +
                                ", or 0 to follow the CPU affinity.");
  }
  return count;
}

Settings from_environment() {
  const std::string name = variable("KETJIT_ISA"), fusion = variable("KETJIT_FUSION");
  if (!fusion.empty() && fusion != "0" && fusion != "1") {
    throw std::invalid_argument("KETJIT_FUSION is '" + fusion + "', but must be 0 or 1.");
  }
  return {.instruction_set = name.empty() ? supported().front() : &find_instruction_set(name),
          .fusion = fusion != "0",
          .threads = threads_from_environment()};
}

Settings& current() {
  static Settings value = from_environment();
  return value;
}

}  // namespace

const InstructionSet& find_instruction_set(std::string_view name) {
  std::string names;
  for (const InstructionSet* set : supported()) {
    if (name == set->name) return *set;
    names += (names.empty() ? "" : ", ") + std::string(set->name);
  }
  const bool known = name == "avx512" || name == "avx2";
  throw std::invalid_argument(
      "KETJIT_ISA is '" + std::string(name) + "', " +
      (known ? "which this machine does not support" : "which is not avx512, avx2 or baseline") +
      ". This machine supports: " + names + ".");
}

const Settings& settings() { return current(); }

void override_settings(const Settings& replacement) {
  release_caches();
  current() = replacement;
}

const char* instruction_set() noexcept try {
  return settings().instruction_set->name;
} catch (const std::exception&) {
  return "none";
}

Layout::Layout(const Register& reg, bool batched)
    : reg(reg),
      backend(reg.single ? &settings().instruction_set->floats
                         : &settings().instruction_set->doubles),
      width(backend->width),
      elements(batched ? width : 1),
      lane_bits(batched ? 0 : std::countr_zero(unsigned(width))),
      pack_bits(std::max(index_bits(reg) - lane_bits, 0)),
      pack_bytes(2 * width * (reg.single ? sizeof(float) : sizeof(double))) {
  constexpr int kMaxIndexBits = 48;
  if (index_bits(reg) > kMaxIndexBits) {
    throw std::length_error("A state of " + std::to_string(reg.wires) +
                            " wires is too large for the built-in simulator.");
  }
}

}  // namespace ketjit
