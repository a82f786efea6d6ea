// The library's symbols: XLA's handlers, and what the Python loader calls.
#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <new>
#include <utility>

#include "calls/export.hpp"
#include "calls/handlers.hpp"
#include "calls/held_faults.hpp"
#include "calls/table_cache.hpp"
#include "calls/tickets.hpp"
#include "calls/xla.hpp"
#include "simulators/dense/engine/engine.hpp"
#include "support/clock.hpp"
#include "support/error.hpp"
#include "support/interrupt.hpp"
#include "support/memory.hpp"

namespace ketjit::runtime {
namespace {

void release_everything() {
  release_tickets();
  release_tables();
  release_caches();
}

[[maybe_unused]] const bool kConnected = [] {
  set_memory_reclaimer([] {
    abandon_idle_sessions();
    release_everything();
  });
  set_interrupt_check(check_interrupt);
  return true;
}();

// The run for which this thread last worked, outside any callback that it is in now.
constexpr Call::Run kNoRun{0, -1};
thread_local Call::Run last_run = kNoRun;

std::atomic<int> calls_in_progress{0};

struct InProgress {
  InProgress() { ++calls_in_progress; }
  ~InProgress() { --calls_in_progress; }
};

// What a call does between ketjit_try and ketjit_catch, once its device has a fault.
enum class AfterFault { kGivesZeros, kGivesBit, kRuns };

XLA_FFI_Error* skip(const Call& call, AfterFault after) {
  clear_results(call);
  if (after == AfterFault::kGivesBit) invent_outcome(call);
  return nullptr;
}

XLA_FFI_Error* report(XLA_FFI_CallFrame* frame, Call::Run run, AfterFault after, Fault fault,
                      const char* message) {
  abandon_sessions(run);
  if (after != AfterFault::kRuns && hold_fault(run, fault, message))
    return skip(Call(frame), after);
  const auto code = static_cast<XLA_FFI_Error_Code>(fault);
  XLA_FFI_Error_Create_Args args{XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr, message, code};
  return frame->api->XLA_FFI_Error_Create(&args);
}

XLA_FFI_Error* handle(XLA_FFI_CallFrame* frame, void (*body)(const Call&),
                      AfterFault after = AfterFault::kGivesZeros) {
  if (frame->extension_start && frame->extension_start->type == XLA_FFI_Extension_Metadata) {
    auto& metadata =
        *reinterpret_cast<XLA_FFI_Metadata_Extension*>(frame->extension_start)->metadata;
    metadata.api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, XLA_FFI_API_MAJOR,
                            XLA_FFI_API_MINOR};
    metadata.traits = 0;
    metadata.state_type_id = XLA_FFI_UNKNOWN_TYPE_ID;
    return nullptr;
  }
  const InProgress counted;
  const Call call(frame);
  Call::Run run = kNoRun;
  try {
    last_run = run = call.run();
    work_for_run(run.id);
    if (after != AfterFault::kRuns) {
      if (holds_fault(run)) return skip(call, after);
      check_interrupt();
    }
    body(call);
    return nullptr;
  } catch (const Failure& failure) {
    return report(frame, run, after, failure.fault, failure.what());
  } catch (const std::bad_alloc&) {
    return report(frame, run, after, Fault::kMemory, "The circuit ran out of memory.");
  } catch (const std::exception& error) {
    return report(frame, run, after, Fault::kRefused, error.what());
  }
}

void tell_time(const Call& call) {
  const auto now = static_cast<int32_t>(coarse_milliseconds() % (1 << 30));
  std::ranges::fill(call.result(0, Type::kInt32).all<int32_t>(), now);
}

void check(const Call& call) {
  const auto faults = call.operand(0, Type::kInt32).all<int32_t>();
  if (std::ranges::any_of(faults, std::identity{})) fail(call.text("message"));
  std::ranges::fill(call.result(0, Type::kInt32).all<int32_t>(), 0);
}

}  // namespace

#define KETJIT_HANDLER(name, ...) \
  KETJIT_EXPORT XLA_FFI_Error* name(XLA_FFI_CallFrame* frame) { return handle(frame, __VA_ARGS__); }

KETJIT_HANDLER(ketjit_execute, execute)
KETJIT_HANDLER(ketjit_metric, metric)
KETJIT_HANDLER(ketjit_open, open_session)
KETJIT_HANDLER(ketjit_record, record, AfterFault::kGivesBit)
KETJIT_HANDLER(ketjit_advance, advance)
KETJIT_HANDLER(ketjit_gradient, gradient)
KETJIT_HANDLER(ketjit_outcome, outcome)
KETJIT_HANDLER(ketjit_close, close_session)
KETJIT_HANDLER(ketjit_draw, draw)
KETJIT_HANDLER(ketjit_clock, tell_time)
KETJIT_HANDLER(ketjit_check, check)
KETJIT_HANDLER(ketjit_shard, shard)
KETJIT_HANDLER(ketjit_try, start_holding, AfterFault::kRuns)
KETJIT_HANDLER(ketjit_catch, stop_holding, AfterFault::kRuns)
KETJIT_HANDLER(ketjit_raise, raise_first, AfterFault::kRuns)

KETJIT_EXPORT const char* ketjit_instruction_set() { return instruction_set(); }
KETJIT_EXPORT int ketjit_thread_count() { return thread_count(); }
KETJIT_EXPORT void ketjit_set_thread_count(int count) { set_thread_count(count); }
KETJIT_EXPORT int64_t ketjit_new_sequence(int64_t seed) { return new_sequence(seed); }
KETJIT_EXPORT int64_t ketjit_live_sessions() { return live_sessions(); }
KETJIT_EXPORT void ketjit_release_caches() { release_everything(); }
KETJIT_EXPORT double ketjit_available_bytes() { return available_bytes(); }

KETJIT_EXPORT bool ketjit_is_busy() { return calls_in_progress > 0; }
KETJIT_EXPORT void ketjit_stop_all_runs() { stop_all_runs(); }

// The first returns Python's handler of SIGINT, and the second is its default one.
KETJIT_EXPORT void ketjit_watch_interrupts(const void* (*current)(), const void* standard) {
  static const auto handlers = std::pair(current, standard);
  watch_interrupts([] { return handlers.first() == handlers.second; });
}

// Moves this thread's run to `outer`, so that runs inside the callback are told from it.
KETJIT_EXPORT void ketjit_enter_callback(Call::Run* outer) {
  *outer = std::exchange(last_run, kNoRun);
}

KETJIT_EXPORT void ketjit_leave_callback(const Call::Run* outer, bool abandon) {
  last_run = *outer;
  if (abandon) abandon_sessions(*outer);
}

}  // namespace ketjit::runtime
