// Circuits of one table, in batches.
#include <algorithm>
#include <optional>

#include "calls/handlers.hpp"
#include "calls/table_cache.hpp"
#include "calls/tickets.hpp"
#include "support/error.hpp"
#include "support/memory.hpp"
#include "tape/decoder.hpp"
#include "walk/walk.hpp"

namespace ketjit::runtime {
namespace {

// A smaller state is recomputed sooner than it is kept.
constexpr int kFewestKeptBits = 10;

template <typename T>
Rows<T> rows_of(const Buffer& buffer, int64_t first) {
  return {buffer.row<T>(first).data(), buffer.rows > 1 ? buffer.row_size : 0};
}

class Execution {
 public:
  explicit Execution(const Call& call)
      : call_(call),
        settings_(call.settings()),
        keys_(call.operand(0, Type::kInt64)),
        ticket_(call.scalar_operand(1)),
        words_(call.operand(2, Type::kInt32).all<const int32_t>()),
        banks_(call, 3, settings_.order) {
    const int64_t readouts = call.integer("readouts", 0, call.results());
    const int64_t pulled = settings_.pull ? readouts : 0;
    const int64_t gradients = settings_.pull ? banks_.count() - 1 : 0;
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
    if (ticket_ == 0) check_feasible(settings_);
    call_.scalar_result(0) = 0;
    for (const Buffer& output : outputs_) std::ranges::fill(output.all<double>(), 0.0);
    const bool shares_structure = std::ranges::none_of(banks_.buffers(), [](const Buffer& bank) {
      return bank.type == Type::kInt64 && bank.size > 0 && bank.rows > 1;
    });
    const int64_t step = shares_structure ? batch_ : 1;
    for (int64_t first = 0; first < batch_; first += step) run_rows(first, step);
  }

 private:
  void check_batch() {
    const auto join = [&](const Buffer& buffer) {
      if (buffer.rows == 1 || buffer.row_size == 0) return;
      if (batch_ != 1 && buffer.rows != batch_) malformed("the rows of a batch do not agree");
      batch_ = buffer.rows;
    };
    if (keys_.row_size != 1) malformed("a key is not one number");
    join(keys_);
    for (int64_t bank = 0; bank < banks_.count(); ++bank) join(banks_.values(bank));
    for (const auto& buffers : {banks_.buffers(), std::span<const Buffer>(cotangents_),
                                std::span<const Buffer>(outputs_)}) {
      for (const Buffer& buffer : buffers) {
        if (buffer.size > 0) join(buffer);
      }
    }
    for (const Buffer& result : results_) {
      if (result.size > 0 && result.rows != batch_) malformed("a result lacks rows of the batch");
    }
    for (size_t i = 0; i < gradients_.size(); ++i) {
      const Buffer& bank = banks_.values(i + 1);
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
    const bool is_plain =
        settings_.is_exact_simulation() && settings_.order == 0 && !settings_.shifts();
    const auto decoded = decode_cached(settings_, {words_, rows, call_.text("sites")});
    if (!decoded || !is_plain) {
      if (ticket_ != 0) check_feasible(settings_);
      for (int64_t row = first; row < first + count; ++row) walk(decoded, row);
      return;
    }
    check_buffers(decoded->circuit, first, count);
    if (count == batch_ && run_with_state(decoded)) return;
    if (ticket_ != 0) check_feasible(settings_);
    evaluate(*decoded->plan, job(first, count));
  }

  void check_buffers(const Circuit& circuit, int64_t first, int64_t count) const {
    if (circuit.readouts.size() != results_.size()) {
      malformed("the table has ", circuit.readouts.size(), " readouts, and not ", results_.size());
    }
    for (const auto& buffers : {results_, std::span<const Buffer>(cotangents_)}) {
      for (size_t i = 0; i < buffers.size(); ++i) {
        if (buffers[i].size == 0 || buffers[i].row_size == circuit.result_sizes[i]) continue;
        malformed("a result or cotangent does not have the size of readout ", i);
      }
    }
    const bool has_checks =
        std::ranges::any_of(
            circuit.entries,
            [](auto& e) { return gate_table()[e.gate].kind == GateKind::kPrepare; }) ||
        (settings_.pull &&
         std::ranges::count(circuit.readouts, Readout::Kind::kSparse, &Readout::kind));
    for (int64_t row = first; has_checks && row < first + count; ++row) {
      check_values(circuit, values(row));
    }
  }

  Values values(int64_t row) const {
    Values values(0);
    values.append(bank_rows(row));
    return values;
  }

  Job job(int64_t first, int64_t count) const {
    Job job;
    job.batch = count;
    job.banks.reserve(banks_.count());
    for (int64_t i = 0; i < banks_.count(); ++i) {
      const Buffer& bank = banks_.values(i);
      if (bank.type != Type::kReal || bank.size == 0) continue;
      job.banks.push_back({bank.row_size, rows_of<const double>(bank, first), {}});
      if (i > 0 && settings_.pull) {
        job.banks.back().gradient = rows_of<double>(gradients_[i - 1], first);
      }
    }
    for (const Buffer& result : results_) job.results.push_back(rows_of<double>(result, first));
    for (const Buffer& cotangent : cotangents_) {
      job.cotangents.push_back(rows_of<const double>(cotangent, first));
    }
    return job;
  }

  // Where one final state outlives a pass: it is kept for a later call, comes from an earlier one,
  // or serves many cotangents. Returns false if none of these holds. A batch of different states
  // never comes here, since the engine runs those side by side and holds only a few at once.
  bool run_with_state(const std::shared_ptr<const Decoded>& decoded) {
    const bool keeps = !settings_.pull && call_.integer("keep", 0, 1);
    if (!keeps && !(settings_.pull && (ticket_ != 0 || batch_ > 1))) return false;
    const auto has_rows = [](const Buffer& bank) { return bank.size > 0 && bank.rows > 1; };
    if ((settings_.reg.wires << settings_.reg.mixed) < kFewestKeptBits ||
        std::ranges::any_of(banks_.buffers(), has_rows)) {
      return false;
    }
    const Values numbers = values(0);
    Origin origin{settings_.reg, decoded, numbers.component(0)};
    std::optional<State> state = settings_.pull ? redeem_state(ticket_, origin) : std::nullopt;
    if (settings_.pull) {
      // The last row consumes the state, and the others a copy.
      const int more = (batch_ > 1) - state.has_value();
      const double bytes =
          bytes_needed(settings_.reg, 0, true) + more * bytes_needed(settings_.reg, 0, false);
      if ((!state && batch_ == 1) || !fits_in_memory(bytes)) return false;
    }
    if (!state) state.emplace(settings_.reg, 0).apply(*decoded->plan, numbers.parameters());
    for (int64_t row = 0; row < batch_; ++row) {
      std::vector<double*> results;
      for (const Buffer& result : results_) results.push_back(result.row<double>(row).data());
      state->read(*decoded->plan, numbers.parameters(), results);
      if (!settings_.pull) continue;
      pull(row + 1 < batch_ ? State(*state) : std::move(*state), *decoded->plan, numbers, row);
    }
    if (keeps) call_.scalar_result(0) = keep_state(std::move(origin), std::move(*state));
    return true;
  }

  void pull(State state, const Plan& plan, const Values& numbers, int64_t row) const {
    std::vector<const double*> cotangents;
    for (const Buffer& one : cotangents_) cotangents.push_back(one.row<const double>(row).data());
    std::vector<double> gradient(numbers.size());
    std::move(state).pull(plan, numbers.parameters(), cotangents, {gradient.data(), nullptr},
                          numbers.wanted().data());
    add_gradient(std::span(gradient).subspan(reals_in(0)), row);
  }

  int64_t reals_in(int64_t bank) const {
    const Buffer& buffer = banks_.values(bank);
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

  // The general way, which the circuits of many tables take too.
  void walk(const std::shared_ptr<const Decoded>& decoded, int64_t row) const {
    std::vector<std::span<const double>> cotangents;
    for (const Buffer& one : cotangents_) cotangents.push_back(one.row<const double>(row));
    std::vector<std::span<double>> results;
    for (const Buffer& result : results_) results.push_back(result.row<double>(row));
    const Random random = Random(keys_.row<const int64_t>(row)[0]).fork(keys_.rows > 1 ? 0 : row);
    Walk walk(settings_, random, Results(settings_, std::move(cotangents), std::move(results)),
              false);
    const std::vector<BankRow> rows = bank_rows(row);
    if (decoded) {
      walk.advance({decoded, &decoded->circuit}, rows);
    } else {
      walk.record({words_, rows, call_.text("sites")}, false);
      walk.advance();
    }
    if (walk.action() != Action::kReplay) return;
    int64_t reals = 0;
    for (int64_t bank = 1; bank < banks_.count(); ++bank) reals += reals_in(bank);
    std::vector<double> gradient(reals);
    walk.path().read_gradient(settings_.components() - 1, 0, gradient);
    add_gradient(gradient, row);
    walk.advance();
  }

  const Call& call_;
  const Settings settings_;
  const Buffer keys_;
  const int64_t ticket_;
  const std::span<const int32_t> words_;
  const Banks banks_;
  std::vector<Buffer> cotangents_, outputs_;
  std::span<const Buffer> results_, gradients_;
  int64_t batch_ = 1;
};

}  // namespace

void execute(const Call& call) { Execution(call).run(); }

}  // namespace ketjit::runtime
