// One step on one device's share of a state, in place on XLA's buffers.
#include <algorithm>

#include "calls/handlers.hpp"
#include "calls/held_faults.hpp"
#include "calls/table_cache.hpp"
#include "simulators/dense/shard.hpp"
#include "support/error.hpp"

namespace ketjit::runtime {
namespace {

// The operands that have no components.
enum Operand { kTable, kIntegers, kWanted, kGiven, kFirstNumbers };

class ShardCall {
 public:
  explicit ShardCall(const Call& call)
      : call_(call),
        task_(static_cast<ShardTask>(call.integer("task", 0, int(ShardTask::kLocate)))),
        pulls_(task_ == ShardTask::kRewind || task_ == ShardTask::kPull),
        order_(int(call.integer("order", 0, 2 - pulls_))),
        count_(1 << order_),
        reg_{int(call.integer("wires", 4, 56)), false, call.integer("single", 0, 1) == 1},
        integers_(call.operand(kIntegers, Type::kInt64).all<const int64_t>()),
        given_(call.operand(kGiven, Type::kReal).all<const double>()),
        slots_(call.operand(kFirstNumbers, Type::kReal).size) {
    if (integers_.size() < 2) malformed("a shard's call lacks its integers");
    for (int c = 0; c < count_; ++c) {
      const CallBuffer values = call.operand(kFirstNumbers + c, Type::kReal);
      if (values.size != slots_) malformed("a tangent does not match its numbers");
      numbers_.values[c] = values.all<const double>().data();
    }
    state_ = shard_at(0);
    if (!pulls_) return;
    costate_ = shard_at(1);
    const auto marks = call.operand(kWanted, Type::kInt32).all<const int32_t>();
    if (std::ssize(marks) != slots_) malformed("the marks do not match the numbers");
    wanted_.assign(marks.begin(), marks.end());
    numbers_.wanted = wanted_.data();
    for (int c = 0; c < count_; ++c) numbers_.gradients[c] = reals(2 + 2 * count_ + c, slots_);
  }

  void run() {
    if (task_ == ShardTask::kStart) return start();
    clear_results(call_);
    if (task_ == ShardTask::kLocate) {
      const auto indices = call_.result(0, Type::kInt64).all<int64_t>();
      if (indices.size() != given_.size()) malformed("the indices do not match the points");
      return locate_in_shard(state_, given_, indices);
    }
    const std::shared_ptr<const Plan> plan = plan_of_table();
    if (task_ == ShardTask::kApply) return apply_to_shard(*plan, numbers_, state_, integers_[1]);
    if (task_ == ShardTask::kRewind) return rewind_shard(*plan, numbers_, state_, costate_);
    const int64_t size = size_of_results(*plan);
    if (pulls_ && std::ssize(given_) != size) malformed("the cotangents do not match the table");
    read_shard(*plan, numbers_, state_, reals(1, size), pulls_ ? &costate_ : nullptr,
               given_.data());
  }

 private:
  double* reals(int64_t result, int64_t size) const {
    const CallBuffer buffer = call_.result(result, Type::kReal);
    if (buffer.size != size) malformed("result ", result, " has the wrong size");
    return buffer.all<double>().data();
  }

  // The state is number 0, and the costate number 1.
  Shard shard_at(int number) const {
    Shard shard{reg_, order_};
    for (int c = 0; c < count_; ++c) {
      const int64_t place = number * count_ + c;
      const CallBuffer buffer = call_.result(2 + place, reg_.single ? Type::kSingle : Type::kReal);
      check_shard(reg_, buffer.data, buffer.size * (reg_.single ? 4 : 8));
      if (task_ != ShardTask::kStart &&
          call_.operand(kFirstNumbers + count_ + place).data != buffer.data) {
        malformed("a shard is not updated in place");
      }
      shard.components[c] = static_cast<std::byte*>(buffer.data);
    }
    return shard;
  }

  void start() const {
    if (slots_ > int64_t{2} << reg_.wires) malformed("there are too many amplitudes");
    for (int c = 0; c < count_; ++c) fill_shard(state_, c, {numbers_.values[c], size_t(slots_)});
    std::ranges::fill(call_.result(0, Type::kInt64).all<int64_t>(), lanes_of(reg_));
  }

  // Bank 0 is the numbers, and bank 1 the integers. The first of these is the table's length.
  std::shared_ptr<const Plan> plan_of_table() const {
    const auto words = call_.operand(kTable, Type::kInt32).all<const int32_t>();
    if (integers_[0] < 0 || integers_[0] > std::ssize(words)) malformed("the table is too short");
    const std::shared_ptr<const Program> program = decode_cached(words.first(integers_[0]));
    const std::array banks{
        BankRow{.size = slots_, .reals = {numbers_.values[0]}},
        BankRow{.size = std::ssize(integers_), .is_real = false, .integers = integers_.data()}};
    Setup setup;
    setup.wires = reg_.wires;
    setup.single = reg_.single;
    if (program->measures || program->has_feedback) malformed("a shard cannot measure");
    const auto unrolled = unroll_cached(program, banks, "", setup, *make_simulator(setup));
    if (!unrolled || !unrolled->constants.empty()) malformed("a shard cannot run this table");
    return make_plan(reg_, unrolled->stretch.operations, unrolled->stretch.readouts);
  }

  const Call& call_;
  const ShardTask task_;
  const bool pulls_;
  const int order_, count_;
  const Register reg_;
  const std::span<const int64_t> integers_;
  const std::span<const double> given_;
  const int64_t slots_;
  std::vector<uint8_t> wanted_;
  ShardNumbers numbers_;
  Shard state_, costate_;
};

}  // namespace

void shard(const Call& call) { ShardCall(call).run(); }

}  // namespace ketjit::runtime
