#include "calls/table_cache.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <string>

#include "calls/cache.hpp"
#include "program/decoder.hpp"
#include "support/limits.hpp"

namespace ketjit::runtime {
namespace {

struct ProgramEntry {
  std::vector<int32_t> words;
  Program program;
};

struct UnrolledEntry {
  std::shared_ptr<const Program> program;
  std::vector<int64_t> context;
  std::string sites;
  std::optional<Unrolled> unrolled;
};

// Never destroyed, since XLA's threads may outlive the interpreter.
Cache<ProgramEntry>& programs() {
  static auto* const cache =
      new Cache<ProgramEntry>(limits::kCachedPrograms, limits::kCachedTableBytes);
  return *cache;
}

Cache<UnrolledEntry>& unrolled_programs() {
  static auto* const cache =
      new Cache<UnrolledEntry>(limits::kCachedTables, limits::kCachedTableBytes);
  return *cache;
}

uint64_t mix(uint64_t hash, uint64_t value) { return std::rotl(hash, 7) + value * 0x100000001b3; }

// Everything beside the program and its sites that decides what it unrolls to.
void write_context(const Setup& setup, std::span<const BankRow> banks,
                   std::vector<int64_t>& context) {
  context = {setup.wires, setup.simulator, setup.single, setup.shots, std::ssize(setup.labels)};
  context.insert(context.end(), setup.labels.begin(), setup.labels.end());
  context.push_back(std::ssize(setup.options));
  context.insert(context.end(), setup.options.begin(), setup.options.end());
  for (const BankRow& bank : banks) {
    context.push_back(2 * bank.size + bank.is_real);
    if (!bank.is_real) context.insert(context.end(), bank.integers, bank.integers + bank.size);
  }
}

int64_t bytes_of(const Program& program) {
  int64_t bytes = program.instructions.size() * sizeof(Instruction) +
                  program.integers.size() * sizeof(Integer) + program.parts.size() * sizeof(Part);
  for (const ReadoutRecipe& recipe : program.recipes) {
    bytes += sizeof(recipe) + 96 * recipe.terms.size() + 8 * recipe.rows.size();
  }
  return bytes;
}

int64_t bytes_of(const Stretch& stretch) {
  int64_t items = std::ssize(stretch.operations), entries = 0;
  for (const Readout& readout : stretch.readouts) {
    items += 1 + std::ssize(readout.terms);
    entries += std::ssize(readout.rows);
  }
  return 400 * items + 16 * entries;
}

}  // namespace

std::shared_ptr<const Program> decode_cached(std::span<const int32_t> table) {
  // Of a long table the hash reads only a sample. The comparison that follows is complete.
  uint64_t hash = table.size();
  for (size_t i = 0; i < table.size(); i += table.size() / 61 + 1) hash = mix(hash, table[i]);
  auto entry = programs().find(hash, [&](const ProgramEntry& one) {
    return std::equal(table.begin(), table.end(), one.words.begin(), one.words.end());
  });
  if (!entry) {
    entry =
        std::make_shared<ProgramEntry>(ProgramEntry{{table.begin(), table.end()}, decode(table)});
    programs().insert(hash, entry, table.size_bytes() + bytes_of(entry->program));
  }
  return {entry, &entry->program};
}

std::shared_ptr<const Unrolled> unroll_cached(const std::shared_ptr<const Program>& program,
                                              std::span<const BankRow> banks,
                                              std::string_view sites, const Setup& setup,
                                              const Simulator& simulator) {
  thread_local std::vector<int64_t> context;  // A hit then allocates nothing.
  write_context(setup, banks, context);
  auto hash = reinterpret_cast<uintptr_t>(program.get());
  for (const int64_t value : context) hash = mix(hash, value);
  auto entry = unrolled_programs().find(hash, [&](const UnrolledEntry& one) {
    return one.program == program && one.context == context && one.sites == sites;
  });
  if (!entry) {
    entry = std::make_shared<UnrolledEntry>(UnrolledEntry{
        program, context, std::string(sites), unroll({*program, banks, sites}, setup, simulator)});
    const int64_t bytes = bytes_of(*program) + 8 * entry->context.size() + sites.size() +
                          (entry->unrolled ? bytes_of(entry->unrolled->stretch) : 0);
    unrolled_programs().insert(hash, entry, bytes);
  }
  if (!entry->unrolled) return nullptr;
  return {entry, &*entry->unrolled};
}

void release_tables() {
  unrolled_programs().clear();
  programs().clear();
}

}  // namespace ketjit::runtime
