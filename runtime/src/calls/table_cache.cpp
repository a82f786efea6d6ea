#include "calls/table_cache.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <string>

#include "support/error.hpp"
#include "support/limits.hpp"
#include "tape/decoder.hpp"

namespace ketjit::runtime {
namespace {

struct Entry {
  uint64_t hash;
  std::vector<int64_t> context;
  std::vector<int32_t> words;
  std::string sites;
  std::shared_ptr<const Decoded> decoded;
  int64_t bytes;
};

struct Cache {
  std::mutex mutex;
  std::list<Entry> entries;  // The most recently used comes first.
  int64_t bytes = 0;
};

Cache& cache() {
  static auto* const instance = new Cache;
  return *instance;
}

// Everything beside its words that decides what a table decodes to.
std::vector<int64_t> context_of(const Settings& settings, const Table& table) {
  std::vector<int64_t> context;
  context.reserve(16 + settings.labels.size() + table.banks.size());
  context = {settings.reg.wires,   settings.reg.mixed, settings.reg.single,
             settings.device != 0, settings.shots,     std::ssize(settings.labels)};
  context.insert(context.end(), settings.labels.begin(), settings.labels.end());
  for (const BankRow& bank : table.banks) {
    context.push_back(2 * bank.size + bank.is_real);
    if (!bank.is_real) context.insert(context.end(), bank.integers, bank.integers + bank.size);
  }
  return context;
}

// Of a long table it reads only a sample. The comparison that follows is complete.
uint64_t hash_of(std::span<const int64_t> context, std::span<const int32_t> words) {
  uint64_t hash = words.size();
  const auto add = [&](uint64_t value) { hash = (hash ^ value) * 0x100000001b3; };
  for (const int64_t value : context) add(value);
  for (size_t i = 0; i < words.size(); i += words.size() / 61 + 1) add(words[i]);
  return hash;
}

int64_t bytes_of(const Circuit& circuit) {
  int64_t items = std::ssize(circuit.operations);
  for (const Readout& readout : circuit.readouts) items += 1 + std::ssize(readout.terms);
  return 400 * items;
}

std::shared_ptr<const Decoded> decode_whole(const Settings& settings, const Table& table) {
  struct TooLong {};
  Recorder recorder(settings, [] { throw TooLong{}; });
  try {
    decode(table, 0, recorder);
  } catch (const TooLong&) {
    return nullptr;
  }
  auto decoded = std::make_shared<Decoded>();
  const Circuit& circuit = decoded->circuit = recorder.finish();
  if (circuit.measurement) malformed("ketjit_execute takes no MEASURE");
  if (settings.is_exact_simulation()) {
    decoded->plan = make_plan(settings.reg, circuit.operations, circuit.readouts);
  }
  return decoded;
}

}  // namespace

std::shared_ptr<const Decoded> decode_cached(const Settings& settings, const Table& table) {
  std::vector<int64_t> context = context_of(settings, table);
  const uint64_t hash = hash_of(context, table.words);
  Cache& all = cache();
  {
    const std::lock_guard lock(all.mutex);
    const auto found = std::ranges::find_if(all.entries, [&](const Entry& entry) {
      return entry.hash == hash && entry.context == context && entry.sites == table.sites &&
             std::equal(table.words.begin(), table.words.end(), entry.words.begin(),
                        entry.words.end());
    });
    if (found != all.entries.end()) {
      all.entries.splice(all.entries.begin(), all.entries, found);
      return found->decoded;
    }
  }
  const std::shared_ptr<const Decoded> decoded = decode_whole(settings, table);
  if (!decoded) return nullptr;
  const int64_t bytes = bytes_of(decoded->circuit) + 8 * std::ssize(context) +
                        12 * std::ssize(table.words) + std::ssize(table.sites);
  Entry entry{hash,
              std::move(context),
              {table.words.begin(), table.words.end()},
              std::string(table.sites),
              decoded,
              bytes};
  const std::lock_guard lock(all.mutex);
  while (!all.entries.empty() && (all.bytes + bytes > limits::kCachedTableBytes ||
                                  std::ssize(all.entries) >= limits::kCachedTables)) {
    all.bytes -= all.entries.back().bytes;
    all.entries.pop_back();
  }
  all.bytes += bytes;
  all.entries.push_front(std::move(entry));
  return decoded;
}

void release_tables() {
  const std::lock_guard lock(cache().mutex);
  cache().entries.clear();
  cache().bytes = 0;
}

}  // namespace ketjit::runtime
