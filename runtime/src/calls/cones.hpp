// A call whose circuit comes as several light cones, each a table with a register of its own.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "calls/call.hpp"
#include "support/error.hpp"

namespace ketjit::runtime {

struct Cone {
  // Its own of the call's results or cotangents.
  std::vector<CallBuffer> select(std::span<const CallBuffer> all) const {
    std::vector<CallBuffer> own;
    for (const int64_t number : results) own.push_back(all[number]);
    return own;
  }

  int wires;
  std::span<const int32_t> table;
  std::span<const int64_t> results;  // For each of its readouts, the result to which it adds.
};

// None if the circuit is one table.
inline std::vector<Cone> cones_of(const Call& call, std::span<const int32_t> tables,
                                  int64_t results) {
  std::vector<Cone> cones;
  const auto within = [](int64_t number, int64_t most) {
    if (number < 0 || number > most) malformed("the cones do not fit the call");
    return number;
  };
  for (std::span<const int64_t> rest = call.integers("cones"); !rest.empty();) {
    within(3, std::ssize(rest));
    const auto own = rest.subspan(3, within(rest[2], std::ssize(rest) - 3));
    for (const int64_t number : own) within(number, results - 1);
    const auto table = tables.first(within(rest[1], std::ssize(tables)));
    cones.push_back({static_cast<int>(within(rest[0], kMostWires)), table, own});
    tables = tables.subspan(table.size());
    rest = rest.subspan(3 + own.size());
  }
  return cones;
}

inline bool is_all_empty(std::span<const CallBuffer> buffers) {
  return std::ranges::all_of(buffers, [](const CallBuffer& buffer) { return buffer.size == 0; });
}

// Room for the results of one cone. They cannot gather in the call's, since shots rescale them.
class ConeResults {
 public:
  ConeResults(const Cone& cone, std::span<const CallBuffer> totals)
      : totals_(cone.select(totals)), buffers_(totals_) {
    for (CallBuffer& buffer : buffers_) buffer.data = storage_.emplace_back(buffer.size).data();
  }

  std::span<const CallBuffer> buffers() const { return buffers_; }

  void add_to_totals() const {
    for (size_t i = 0; i < totals_.size(); ++i) {
      const std::span<double> total = totals_[i].all<double>();
      for (size_t j = 0; j < total.size(); ++j) total[j] += storage_[i][j];
    }
  }

 private:
  std::vector<CallBuffer> totals_, buffers_;
  std::vector<std::vector<double>> storage_;
};

}  // namespace ketjit::runtime
