#include "calls/call.hpp"

#include <cmath>

#include "calls/xla.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"

namespace ketjit::runtime {
namespace {

CallBuffer buffer_of(const void* raw) {
  const auto& source = *static_cast<const XLA_FFI_Buffer*>(raw);
  CallBuffer buffer;
  buffer.type = source.dtype == XLA_FFI_DataType_F64   ? Type::kReal
                : source.dtype == XLA_FFI_DataType_F32 ? Type::kSingle
                : source.dtype == XLA_FFI_DataType_S64 ? Type::kInt64
                : source.dtype == XLA_FFI_DataType_S32 ? Type::kInt32
                                                       : Type::kOther;
  buffer.data = source.data;
  buffer.rows = source.rank >= 2 ? source.dims[0] : 1;
  buffer.row_size = 1;
  for (int64_t axis = source.rank >= 2; axis < source.rank; ++axis) {
    buffer.row_size *= source.dims[axis];
  }
  buffer.size = buffer.rows * buffer.row_size;
  return buffer;
}

}  // namespace

int64_t Call::operands() const { return frame_->args.size; }
int64_t Call::results() const { return frame_->rets.size; }

CallBuffer Call::operand(int64_t index) const {
  if (index >= operands()) malformed("there is no operand ", index);
  return buffer_of(frame_->args.args[index]);
}

CallBuffer Call::operand(int64_t index, Type type) const {
  const CallBuffer buffer = operand(index);
  if (buffer.type != type && buffer.size > 0) malformed("operand ", index, " has the wrong type");
  return buffer;
}

CallBuffer Call::result(int64_t index) const {
  if (index >= results()) malformed("there is no result ", index);
  return buffer_of(frame_->rets.rets[index]);
}

CallBuffer Call::result(int64_t index, Type type) const {
  const CallBuffer buffer = result(index);
  if (buffer.type != type && buffer.size > 0) malformed("result ", index, " has the wrong type");
  return buffer;
}

int64_t Call::scalar_operand(int64_t index) const {
  const CallBuffer buffer = operand(index, Type::kInt64);
  if (buffer.size != 1) malformed("operand ", index, " is not a scalar");
  return buffer.all<int64_t>()[0];
}

int64_t& Call::scalar_result(int64_t index) const {
  const CallBuffer buffer = result(index, Type::kInt64);
  if (buffer.size != 1) malformed("result ", index, " is not a scalar");
  return buffer.all<int64_t>()[0];
}

const void* Call::attribute(std::string_view name, int type) const {
  const XLA_FFI_Attrs& all = frame_->attrs;
  for (int64_t i = 0; i < all.size; ++i) {
    // A call looks up many names, so most are told apart without a call of memcmp.
    const std::string_view own(all.names[i]->ptr, all.names[i]->len);
    if (own.size() != name.size() || own[1] != name[1] || own != name) continue;
    if (all.types[i] != type) malformed("the attribute ", name, " has the wrong type");
    return all.attrs[i];
  }
  return nullptr;
}

int64_t Call::integer(std::string_view name, int64_t low, int64_t high) const {
  const auto* scalar = static_cast<const XLA_FFI_Scalar*>(attribute(name, XLA_FFI_AttrType_SCALAR));
  if (!scalar || scalar->dtype != XLA_FFI_DataType_S64) malformed("there is no i64 ", name);
  const int64_t value = *static_cast<const int64_t*>(scalar->value);
  if (value < low || value > high) malformed("the attribute ", name, " is ", value);
  return value;
}

double Call::real(std::string_view name) const {
  const auto* scalar = static_cast<const XLA_FFI_Scalar*>(attribute(name, XLA_FFI_AttrType_SCALAR));
  if (!scalar || scalar->dtype != XLA_FFI_DataType_F64) malformed("there is no f64 ", name);
  return *static_cast<const double*>(scalar->value);
}

std::string_view Call::text(std::string_view name) const {
  const auto* span = static_cast<const XLA_FFI_ByteSpan*>(attribute(name, XLA_FFI_AttrType_STRING));
  return span ? std::string_view(span->ptr, span->len) : "";
}

std::span<const int64_t> Call::integers(std::string_view name) const {
  const auto* array = static_cast<const XLA_FFI_Array*>(attribute(name, XLA_FFI_AttrType_ARRAY));
  if (!array || array->size == 0) return {};
  if (array->dtype != XLA_FFI_DataType_S64) malformed("the attribute ", name, " is not of i64");
  return {static_cast<const int64_t*>(array->data), array->size};
}

Setup Call::setup() const {
  Setup setup;
  const int64_t wires = integer("wires", 0);
  if (wires > kMostWires) fail("A device may have at most ", kMostWires, " wires.");
  setup.wires = static_cast<int>(wires);
  setup.simulator = static_cast<int>(integer("simulator", 0, std::ssize(kDeclarations) - 1));
  setup.single = integer("single", 0, 1);
  const std::span<const int64_t> labels = integers("labels");
  if (!labels.empty() && std::ssize(labels) != wires) malformed("the labels do not fit the wires");
  setup.labels.assign(labels.begin(), labels.end());
  const std::span<const int64_t> options = integers("options");
  setup.options.assign(options.begin(), options.end());
  setup.site = text("site");
  setup.advice = text("advice");
  setup.device = integer("device", 0);
  setup.shots = integer("shots", 0);
  if (setup.shots > limits::kShots) {
    fail("A circuit may have at most ", limits::kShots, " shots, and not ", setup.shots, ".");
  }
  setup.one_branch = integer("one_branch", 0, 1);
  setup.method = static_cast<Method>(integer("method", 0, 2));
  setup.pull = integer("pull", 0, 1);
  setup.order = static_cast<int>(integer("order", 0, 2 - setup.pull));
  if (setup.method == Method::kDifference && setup.differentiates()) {
    setup.step = std::abs(real("step"));
    if (!std::isnormal(setup.step)) {
      fail("Finite differences need a finite step other than zero, and not ", setup.step, ".");
    }
  }
  return setup;
}

Call::Run Call::run() const {
  const XLA_FFI_Api& api = *frame_->api;
  XLA_FFI_RunId_Get_Args run{XLA_FFI_RunId_Get_Args_STRUCT_SIZE, nullptr, frame_->ctx, 0};
  XLA_FFI_DeviceOrdinal_Get_Args device{XLA_FFI_DeviceOrdinal_Get_Args_STRUCT_SIZE, nullptr,
                                        frame_->ctx, 0};
  if (discard(api, api.XLA_FFI_RunId_Get(&run)) ||
      discard(api, api.XLA_FFI_DeviceOrdinal_Get(&device))) {
    fail("XLA does not say which run of the program this is.");
  }
  return {run.run_id, device.device_ordinal};
}

Banks::Banks(const Call& call, int64_t first_operand, int order)
    : count_(call.integer("banks", 1, call.operands())),
      end_operand_(first_operand + 1 + ((count_ - 1) << order)),
      components_(1 << order) {
  buffers_.reserve(end_operand_ - first_operand);
  for (int64_t i = 0; i < end_operand_ - first_operand; ++i) {
    const CallBuffer buffer = buffers_.emplace_back(call.operand(first_operand + i));
    if (i < count_) {
      if (buffer.type == Type::kReal || buffer.type == Type::kInt64) continue;
      malformed("bank ", i, " is neither f64 nor s64");
    }
    const int64_t bank = 1 + (i - count_) % (count_ - 1);
    if (buffer.size > 0 && (buffer.type != Type::kReal || values(bank).type != Type::kReal ||
                            buffer.row_size != values(bank).row_size)) {
      malformed("a tangent does not match bank ", bank);
    }
  }
}

std::vector<BankRow> Banks::row(int64_t index) const {
  std::vector<BankRow> rows(count_);
  for (int64_t bank = 0; bank < count_; ++bank) {
    BankRow& row = rows[bank];
    row.size = std::ssize(values(bank).row<const double>(index));
    row.is_real = values(bank).type == Type::kReal;
    if (!row.is_real) row.integers = values(bank).row<const int64_t>(index).data();
    for (int c = 0; row.is_real && c < (bank == 0 ? 1 : components_); ++c) {
      row.reals[c] = buffers_[bank + c * (count_ - 1)].row<const double>(index).data();
    }
  }
  return rows;
}

}  // namespace ketjit::runtime
