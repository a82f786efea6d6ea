#include "execute/drivers.hpp"

#include <utility>

#include "execute/forecast.hpp"
#include "support/error.hpp"

namespace ketjit::runtime {
namespace {

// A walk with fewer than these has no 17 splits in a row.
constexpr int64_t kBranchesBeforeForecast = 18;

// Every segment reads the same banks.
void drive(Evaluation& evaluation, const Setup& setup, std::span<double> gradient, auto fill) {
  Path& path = evaluation.path();
  for (Action action; (action = evaluation.proceed()) != Action::kDone;) {
    if (action == Action::kRun) {
      Segment& segment = path.last_segment();
      segment.first_offset = 0;
      segment.end_offset = std::ssize(gradient);
      fill(segment);
    } else {
      path.add_gradient(setup.components() - 1, 0, gradient);
      path.clear_gradient();
    }
  }
}

}  // namespace

void run_program(Evaluation& evaluation, const Setup& setup, const BoundProgram& bound,
                 std::span<double> gradient) {
  std::vector<int64_t> offsets;
  find_gradient_offsets(bound.banks, 0, offsets);
  bool has_forecast = setup.draws() || setup.device != 0;
  drive(evaluation, setup, gradient, [&](Segment& segment) {
    const Visit& visit = evaluation.next();
    if (visit.experiment->branches >= kBranchesBeforeForecast &&
        !std::exchange(has_forecast, true)) {
      forecast_branches(setup, evaluation.simulator(), bound);
    }
    Interpreter interpreter =
        visit.cursor ? Interpreter(bound, *visit.cursor, visit.outcome) : Interpreter(bound);
    if (evaluation.record(interpreter, offsets)) {
      segment.cursor = std::make_shared<Cursor>(std::move(interpreter).cursor());
    }
    evaluation.close();
  });
}

void run_unrolled(Evaluation& evaluation, const Setup& setup,
                  const std::shared_ptr<const Unrolled>& unrolled, std::span<const BankRow> banks,
                  std::span<double> gradient) {
  drive(evaluation, setup, gradient, [&](Segment& segment) {
    segment.values.append(banks);
    segment.values.append_constants(unrolled->constants);
    if (!setup.shifts()) segment.prepared = unrolled->prepared;
    if (setup.pull) segment.windows.push_back({0, banks[0].real_count(), std::ssize(gradient)});
    evaluation.path().close({unrolled, &unrolled->stretch});
  });
}

TableFeed::TableFeed(Evaluation& evaluation)
    : evaluation_(evaluation), action_(evaluation.proceed()) {}

bool TableFeed::is_retracing() const {
  return action_ == Action::kRun && measurements_seen_ < evaluation_.path().outcomes().size();
}

int TableFeed::record(const BoundProgram& table, bool measures) {
  if (action_ != Action::kRun) malformed("a table is recorded outside a run");
  if (table.program.has_feedback) malformed("ketjit_record takes no MEASURE_INTO");
  if (table.program.measures != measures) {
    malformed("a table's MEASURE is missing or not announced");
  }
  Segment& segment = evaluation_.path().last_segment();
  find_gradient_offsets(table.banks, segment.end_offset, offsets_);
  segment.end_offset = offsets_.back();
  Interpreter interpreter(table);
  if (!evaluation_.record(interpreter, offsets_)) return 0;
  evaluation_.close();
  evaluation_.proceed(true);
  return retrace_measurement();
}

Action TableFeed::advance() {
  if (action_ == Action::kDone) malformed("a finished circuit is advanced");
  if (is_retracing()) {
    fail(
        "The circuit took another way when it ran again with the same measurement outcomes. "
        "Callbacks inside it must be pure.");
  }
  if (action_ == Action::kRun) evaluation_.close();
  if (action_ == Action::kReplay) evaluation_.path().clear_gradient();
  measurements_seen_ = 0;
  return action_ = evaluation_.proceed();
}

}  // namespace ketjit::runtime
