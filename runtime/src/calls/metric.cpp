// The metric tensor of a circuit of one table, in batches.
#include "execute/metric.hpp"

#include <algorithm>
#include <numeric>

#include "calls/handlers.hpp"
#include "calls/table_cache.hpp"
#include "program/transcriber.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"

namespace ketjit::runtime {
namespace {

// The gates of a program, however many. Its slots are the real banks, and then the constants.
Stretch whole_stretch(const BoundProgram& bound, const Setup& setup, SlotsInPlace& slots) {
  Interpreter interpreter(bound);
  Recorder recorder(setup);
  while (transcribe(interpreter, slots, recorder) == Stop::kFull) {
    if (std::ssize(recorder.stretch().operations) < limits::kOperations) continue;
    fail("The circuit is too long: with a derivative it may have at most ", limits::kOperations,
         " gates.");
  }
  return recorder.finish();
}

// Without a matrix, each real of the banks that are marked is a direction.
std::vector<Direction> directions_of(const Call& call, std::span<const BankRow> banks,
                                     std::span<const double> matrix, size_t count) {
  std::vector<int64_t> starts{0}, moving;
  for (const BankRow& bank : banks) starts.push_back(starts.back() + bank.real_count());
  for (const int64_t bank : call.integers("active")) {
    if (bank < 1 || bank >= std::ssize(banks)) malformed("there is no bank ", bank);
    for (int64_t slot = starts[bank]; slot < starts[bank + 1]; ++slot) moving.push_back(slot);
  }
  if (matrix.empty() ? moving.size() != count : matrix.size() != count * moving.size()) {
    malformed("the directions do not match the banks");
  }
  std::vector<Direction> directions(count);
  for (size_t d = 0; d < count; ++d) {
    if (matrix.empty()) directions[d] = {{moving[d], 1}};
    for (size_t k = 0; !matrix.empty() && k < moving.size(); ++k) {
      const double rate = matrix[d * moving.size() + k];
      if (rate != 0) directions[d].emplace_back(moving[k], rate);
    }
  }
  return directions;
}

}  // namespace

void metric(const Call& call) {
  const Setup setup = call.setup();
  const std::unique_ptr<Simulator> simulator = make_simulator(setup);
  const auto program = decode_cached(call.operand(0, Type::kInt32).all<const int32_t>());
  if (!setup.has(Feature::kTangentStates) || program->measures || program->has_feedback) {
    malformed("ketjit_metric takes no measurement, and needs tangent states");
  }
  const Banks banks(call, 1, 0);
  const CallBuffer matrices = call.operand(banks.end_operand(), Type::kReal);
  const CallBuffer result = call.result(0, Type::kReal);
  const std::span<const int64_t> blocks = call.integers("blocks");
  const auto fits = [&](int64_t size) { return size >= 0 && size <= result.row_size; };
  const auto has_the_rows = [&](const CallBuffer& x) {
    return x.rows == 1 || x.rows == result.rows;
  };
  const int64_t count =
      std::ranges::all_of(blocks, fits) ? std::reduce(blocks.begin(), blocks.end()) : -1;
  if (count < 0 || !fits(count) || count * count != result.row_size || !has_the_rows(matrices) ||
      !std::ranges::all_of(banks.buffers(), has_the_rows)) {
    malformed("the result does not match the blocks or the batch");
  }
  check_feasible(setup, *simulator);
  std::ranges::fill(result.all<double>(), 0.0);
  for (int64_t row = 0; row < result.rows; ++row) {
    const std::vector<BankRow> rows = banks.row(row);
    SlotsInPlace slots(rows);
    const Stretch stretch = whole_stretch({*program, rows, call.text("sites")}, setup, slots);
    Values values(0);
    values.append(rows);
    values.append_constants(slots.constants());
    check_values(stretch, values);
    const auto directions = directions_of(call, rows, matrices.row<const double>(row), count);
    const auto budget = static_cast<double>(call.integer("budget", 0));
    write_metric(*simulator, {stretch.operations, values.component(0), directions, blocks, budget},
                 result.row<double>(row));
  }
}

}  // namespace ketjit::runtime
