// Circuits of one table, in batches.
#include <algorithm>

#include "calls/cones.hpp"
#include "calls/handlers.hpp"
#include "calls/table_cache.hpp"
#include "calls/tickets.hpp"
#include "execute/drivers.hpp"
#include "execute/whole.hpp"
#include "support/error.hpp"
#include "support/interrupt.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

// A smaller state is recomputed sooner than it is kept.
constexpr int kFewestKeptBits = 10;

template <typename T>
Rows<T> rows_of(const CallBuffer& buffer, int64_t first) {
  return {buffer.row<T>(first).data(), buffer.rows > 1 ? buffer.row_size : 0};
}

class ExecuteCall {
 public:
  explicit ExecuteCall(const Call& call)
      : call_(call),
        setup_(call.setup()),
        simulator_(make_simulator(setup_)),
        keys_(call.operand(0, Type::kInt64)),
        ticket_(call.scalar_operand(1)),
        banks_(call, 3, setup_.order) {
    const int64_t readouts = call.integer("readouts", 0, call.results());
    const int64_t pulled = setup_.pull ? readouts : 0;
    const int64_t gradients = setup_.pull ? banks_.count() - 1 : 0;
    if (call.operands() != banks_.end_operand() + pulled ||
        call.results() != 1 + readouts + gradients) {
      malformed("ketjit_execute has the wrong number of operands or results");
    }
    for (int64_t i = 0; i < pulled; ++i) {
      cotangents_.push_back(call.operand(banks_.end_operand() + i, Type::kReal));
    }
    outputs_.reserve(readouts + gradients);
    for (int64_t i = 1; i < call.results(); ++i) outputs_.push_back(call.result(i, Type::kReal));
    results_ = std::span(outputs_).first(readouts);
    gradients_ = std::span(outputs_).subspan(readouts);
    check_batch();
  }

  void run() {
    const auto table = call_.operand(2, Type::kInt32).all<const int32_t>();
    const std::vector<Cone> cones = cones_of(call_, table, results_.size());
    if (cones.empty() && ticket_ == 0) check_feasible(setup_, *simulator_);
    call_.scalar_result(0) = 0;
    for (const CallBuffer& output : outputs_) std::ranges::fill(output.all<double>(), 0.0);
    cones.empty() ? run_table(table) : run_cones(cones);
  }

 private:
  // Each is a call of its own, on the same banks. Results and gradients add up.
  void run_cones(std::span<const Cone> cones) {
    const std::span<const CallBuffer> totals = results_;
    const std::vector<CallBuffer> cotangents = cotangents_;
    ticket_ = 0;
    setup_.labels.clear();
    for (const Cone& cone : cones) {
      check_interrupt();
      ++cone_number_;
      const ConeResults own(cone, totals);
      results_ = own.buffers();
      if (setup_.pull) cotangents_ = cone.select(cotangents);
      if (is_all_empty(results_) && is_all_empty(cotangents_)) continue;
      setup_.wires = cone.wires;
      simulator_ = make_simulator(setup_);
      check_feasible(setup_, *simulator_);
      run_table(cone.table);
      own.add_to_totals();
    }
  }

  void run_table(std::span<const int32_t> table) {
    program_ = decode_cached(table);
    if (program_->measures) malformed("ketjit_execute takes no MEASURE");
    const bool shares_structure =
        std::ranges::none_of(banks_.buffers(), [](const CallBuffer& bank) {
          return bank.type == Type::kInt64 && bank.size > 0 && bank.rows > 1;
        });
    const int64_t step = shares_structure ? batch_ : 1;
    for (int64_t first = 0; first < batch_; first += step) run_rows(first, step);
  }

  void check_batch() {
    const auto join = [&](const CallBuffer& buffer) {
      if (buffer.rows == 1 || buffer.row_size == 0) return;
      if (batch_ != 1 && buffer.rows != batch_) malformed("the rows of a batch do not agree");
      batch_ = buffer.rows;
    };
    if (keys_.row_size != 1) malformed("a key is not one number");
    join(keys_);
    for (int64_t bank = 0; bank < banks_.count(); ++bank) join(banks_.values(bank));
    for (const auto& buffers : {banks_.buffers(), std::span<const CallBuffer>(cotangents_),
                                std::span<const CallBuffer>(outputs_)}) {
      for (const CallBuffer& buffer : buffers) {
        if (buffer.size > 0) join(buffer);
      }
    }
    for (const CallBuffer& result : results_) {
      if (result.size > 0 && result.rows != batch_) malformed("a result lacks rows of the batch");
    }
    for (size_t i = 0; i < gradients_.size(); ++i) {
      const CallBuffer& bank = banks_.values(i + 1);
      if (gradients_[i].size > 0 &&
          (bank.type != Type::kReal || gradients_[i].row_size != bank.row_size)) {
        malformed("a gradient does not match bank ", i + 1);
      }
    }
  }

  std::vector<BankRow> bank_rows(int64_t row) const {
    std::vector<BankRow> rows = banks_.row(row);
    for (size_t i = 0; i < gradients_.size(); ++i) rows[i + 1].wanted = gradients_[i].size > 0;
    return rows;
  }

  // Rows that have the same integers.
  void run_rows(int64_t first, int64_t count) {
    const std::vector<BankRow> rows = bank_rows(first);
    const auto unrolled =
        program_->has_feedback
            ? nullptr
            : unroll_cached(program_, rows, call_.text("sites"), setup_, *simulator_);
    if (!unrolled || !unrolled->prepared || setup_.shots > 0 || setup_.order > 0 ||
        setup_.shifts()) {
      if (ticket_ != 0) check_feasible(setup_, *simulator_);
      for (int64_t row = first; row < first + count; ++row) evaluate_row(unrolled, row);
      return;
    }
    check_buffers(*unrolled, first, count);
    if (count == batch_ && cone_number_ == 0 && run_with_state(unrolled)) return;
    if (ticket_ != 0) check_feasible(setup_, *simulator_);
    simulator_->as_batch_simulator()->evaluate(*unrolled->prepared, job(*unrolled, first, count));
  }

  void check_buffers(const Unrolled& unrolled, int64_t first, int64_t count) const {
    const Stretch& stretch = unrolled.stretch;
    if (stretch.readouts.size() != results_.size()) {
      malformed("the table has ", stretch.readouts.size(), " readouts, and not ", results_.size());
    }
    for (const auto& buffers : {results_, std::span<const CallBuffer>(cotangents_)}) {
      for (size_t i = 0; i < buffers.size(); ++i) {
        if (buffers[i].size == 0 || buffers[i].row_size == stretch.result_sizes[i]) continue;
        malformed("a result or cotangent does not have the size of readout ", i);
      }
    }
    const bool has_checks =
        std::ranges::any_of(stretch.entries, has_checked_values) ||
        (setup_.pull &&
         std::ranges::count(stretch.readouts, Readout::Kind::kSparse, &Readout::kind));
    for (int64_t row = first; has_checks && row < first + count; ++row) {
      check_values(stretch, values(unrolled, row));
    }
  }

  Values values(const Unrolled& unrolled, int64_t row) const {
    Values values(0);
    values.append(bank_rows(row));
    values.append_constants(unrolled.constants);
    return values;
  }

  Job job(const Unrolled& unrolled, int64_t first, int64_t count) const {
    Job job;
    job.batch = count;
    job.banks.reserve(banks_.count());
    for (int64_t i = 0; i < banks_.count(); ++i) {
      const CallBuffer& bank = banks_.values(i);
      if (bank.type != Type::kReal || bank.size == 0) continue;
      job.banks.push_back({bank.row_size, rows_of<const double>(bank, first), {}});
      if (i > 0 && setup_.pull) {
        job.banks.back().gradient = rows_of<double>(gradients_[i - 1], first);
      }
    }
    if (const std::vector<double>& constants = unrolled.constants; !constants.empty()) {
      job.banks.push_back({std::ssize(constants), {constants.data(), 0}, {}});
    }
    for (const CallBuffer& result : results_) job.results.push_back(rows_of<double>(result, first));
    for (const CallBuffer& cotangent : cotangents_) {
      job.cotangents.push_back(rows_of<const double>(cotangent, first));
    }
    return job;
  }

  // Where one final state outlives a pass: it is kept for a later call, comes from an earlier one,
  // or serves many cotangents. Returns false if none of these holds. A batch of different states
  // never comes here, since the engine runs those side by side and holds only a few at once.
  bool run_with_state(const std::shared_ptr<const Unrolled>& unrolled) {
    const bool keeps = !setup_.pull && call_.integer("keep", 0, 1);
    if (!keeps && !(setup_.pull && (ticket_ != 0 || batch_ > 1))) return false;
    const auto has_rows = [](const CallBuffer& bank) { return bank.size > 0 && bank.rows > 1; };
    if (setup_.wires * setup_.declaration().bits_per_wire < kFewestKeptBits ||
        !setup_.has(Feature::kSnapshots) || !setup_.has(Feature::kAdjointSweep) ||
        std::ranges::any_of(banks_.buffers(), has_rows)) {
      return false;
    }
    const Values numbers = values(*unrolled, 0);
    const double state_bytes = simulator_->bytes(0, false);
    Origin origin{setup_.simulator, setup_.wires, setup_.single, unrolled, numbers.component(0)};
    std::shared_ptr<SimulatedState> state = setup_.pull ? redeem_state(ticket_, origin) : nullptr;
    if (setup_.pull) {
      // The last row consumes the state, and the others a copy.
      const int more = (batch_ > 1) - (state != nullptr);
      const double bytes = simulator_->bytes(0, true) + more * state_bytes;
      if ((!state && batch_ == 1) || !fits_in_memory(bytes)) return false;
    }
    if (!state) {
      state = simulator_->start(0);
      state->apply(*unrolled->prepared, numbers.parameters());
    }
    for (int64_t row = 0; row < batch_; ++row) {
      std::vector<double*> results;
      for (const CallBuffer& result : results_) results.push_back(result.row<double>(row).data());
      state->read(unrolled->prepared, numbers.parameters(), results, Random());
      if (!setup_.pull) continue;
      pull(*(row + 1 < batch_ ? state->copy() : state), *unrolled->prepared, numbers, row);
    }
    if (keeps)
      call_.scalar_result(0) = keep_state(std::move(origin), std::move(state), state_bytes);
    return true;
  }

  void pull(SimulatedState& state, const Prepared& prepared, const Values& numbers,
            int64_t row) const {
    std::vector<const double*> cotangents;
    for (const CallBuffer& one : cotangents_) {
      cotangents.push_back(one.row<const double>(row).data());
    }
    std::vector<double> gradient(numbers.size());
    state.pull(prepared, numbers, cotangents, {gradient.data(), nullptr});
    add_gradient(std::span(gradient).subspan(reals_in(0)), row);
  }

  int64_t reals_in(int64_t bank) const {
    const CallBuffer& buffer = banks_.values(bank);
    return buffer.type == Type::kReal ? buffer.row_size : 0;
  }

  // Adds the gradient of all the reals of banks 1 and up.
  void add_gradient(std::span<const double> gradient, int64_t row) const {
    for (size_t i = 0; i < gradients_.size(); ++i) {
      const std::span<double> output = gradients_[i].row<double>(row);
      for (size_t j = 0; j < output.size(); ++j) output[j] += gradient[j];
      gradient = gradient.subspan(reals_in(i + 1));
    }
  }

  // An estimate that comes with a gradient is that of a plain call, so it goes the same way.
  bool run_values_whole(std::span<const BankRow> banks, Random random,
                        const std::vector<std::span<double>>& results) const {
    const sampling::Sampler* const sampler = simulator_->as_sampler();
    const bool is_wanted = !std::ranges::all_of(results, &std::span<double>::empty);
    return sampler && is_wanted && setup_.order == 0 && (!setup_.pull || setup_.shots > 0) &&
           run_whole(*sampler, setup_, {*program_, banks, call_.text("sites")}, random, results);
  }

  // The general way, which the circuits of many tables take too.
  void evaluate_row(const std::shared_ptr<const Unrolled>& unrolled, int64_t row) const {
    std::vector<std::span<const double>> cotangents;
    for (const CallBuffer& one : cotangents_) cotangents.push_back(one.row<const double>(row));
    std::vector<std::span<double>> results;
    for (const CallBuffer& result : results_) results.push_back(result.row<double>(row));
    Random random = Random(keys_.row<const int64_t>(row)[0]).fork(keys_.rows > 1 ? 0 : row);
    if (cone_number_ > 0) random = random.fork(~cone_number_);
    const std::vector<BankRow> rows = bank_rows(row);
    if (run_values_whole(rows, random, results)) {
      if (!setup_.pull) return;
      results.assign(results.size(), {});
    }
    Evaluation evaluation(setup_, *simulator_, random,
                          Results(setup_, std::move(cotangents), std::move(results)), false);
    int64_t reals = 0;
    for (size_t i = 0; i < gradients_.size(); ++i) reals += reals_in(i + 1);
    std::vector<double> gradient(reals);
    if (unrolled) {
      run_unrolled(evaluation, setup_, unrolled, rows, gradient);
    } else {
      run_program(evaluation, setup_, {*program_, rows, call_.text("sites")}, gradient);
    }
    add_gradient(gradient, row);
  }

  const Call& call_;
  Setup setup_;
  std::unique_ptr<Simulator> simulator_;
  const CallBuffer keys_;
  int64_t ticket_;
  std::shared_ptr<const Program> program_;
  const Banks banks_;
  std::vector<CallBuffer> cotangents_, outputs_;
  std::span<const CallBuffer> results_, gradients_;
  int64_t batch_ = 1;
  uint64_t cone_number_ = 0;  // Of the one that runs, counted from 1.
};

}  // namespace

void execute(const Call& call) { ExecuteCall(call).run(); }

}  // namespace ketjit::runtime
