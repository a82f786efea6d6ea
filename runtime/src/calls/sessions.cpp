// Circuits that are recorded table by table.
#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "calls/handlers.hpp"
#include "calls/table_cache.hpp"
#include "execute/drivers.hpp"
#include "support/clock.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"

namespace ketjit::runtime {
namespace {

using Cotangents = std::vector<std::vector<double>>;

struct Session {
  Session(Call::Run run, Setup given, int64_t key, Cotangents copies)
      : run(run),
        setup(std::move(given)),
        cotangents(std::move(copies)),
        simulator(make_simulator(setup)),
        evaluation(setup, *simulator, Random(key).fork(0),
                   Results(setup, {cotangents.begin(), cotangents.end()}, std::nullopt), true),
        feed(evaluation) {
    check_feasible(setup, *simulator);
  }

  const Call::Run run;
  const Setup setup;
  const Cotangents cotangents;
  std::mutex mutex;  // XLA may run the reads of a replay side by side.
  bool failed = false;
  const std::unique_ptr<Simulator> simulator;
  Evaluation evaluation;
  TableFeed feed;
};

struct Registry {
  struct OpenRun {
    std::set<int64_t> handles;
    int64_t last_use = 0;
  };

  std::mutex mutex;
  std::map<int64_t, std::shared_ptr<Session>> sessions;
  std::map<Call::Run, OpenRun> runs;
  int64_t last_handle = 0;

  void drop(Call::Run run) {
    const auto entry = runs.extract(run);
    if (!entry) return;
    for (const int64_t handle : entry.mapped().handles) sessions.erase(handle);
  }
};

// Never destroyed, since XLA's threads may outlive the interpreter.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

// Calls `body` with the session that the first operand names.
template <typename Body>
void with_session(const Call& call, Body body) {
  const int64_t handle = call.scalar_operand(0);
  std::shared_ptr<Session> session;
  {
    const std::lock_guard lock(registry().mutex);
    const auto found = registry().sessions.find(handle);
    if (found == registry().sessions.end()) {
      fail("The circuit is no longer open: an earlier part of this call has failed.");
    }
    session = found->second;
    registry().runs[session->run].last_use = coarse_milliseconds();
  }

  const std::lock_guard lock(session->mutex);
  if (session->failed) fail("An earlier part of this circuit has failed.");
  try {
    body(*session, handle);
  } catch (...) {
    session->failed = true;
    abandon_sessions(session->run);
    throw;
  }
}

const Path& replayed(const Session& session) {
  if (session.feed.action() != Action::kReplay) malformed("a branch is read outside a replay");
  return session.evaluation.path();
}

}  // namespace

void open_session(const Call& call) {
  Setup setup = call.setup();
  int64_t &handle = call.scalar_result(0), &action = call.scalar_result(1);
  Cotangents cotangents;
  for (int64_t i = 1; i < call.operands(); ++i) {
    const std::span<const double> given = call.operand(i, Type::kReal).all<const double>();
    cotangents.emplace_back(given.begin(), given.end());
  }
  auto session = std::make_shared<Session>(call.run(), std::move(setup), call.scalar_operand(0),
                                           std::move(cotangents));
  action = static_cast<int64_t>(session->feed.action());
  Registry& all = registry();
  const std::lock_guard lock(all.mutex);
  handle = ++all.last_handle;
  Registry::OpenRun& run = all.runs[session->run];
  run.handles.insert(handle);
  run.last_use = coarse_milliseconds();
  // XLA does not say when a run has failed elsewhere, so its sessions are dropped with age.
  if (std::ssize(all.runs) > limits::kOpenRuns) {
    all.drop(std::ranges::min_element(all.runs, {}, [](auto& run) {
               return run.second.last_use;
             })->first);
  }
  all.sessions.emplace(handle, std::move(session));
}

void record(const Call& call) {
  with_session(call, [&](Session& session, int64_t handle) {
    const bool measures = call.integer("measures", 0, 1);
    call.scalar_result(0) = handle;
    if (session.feed.is_retracing()) {
      call.scalar_result(1) = measures ? session.feed.retrace_measurement() : 0;
      return;
    }
    const Banks banks(call, 2, session.setup.order);
    if (call.operands() != banks.end_operand()) malformed("there are too many banks");
    for (const CallBuffer& buffer : banks.buffers()) {
      if (buffer.size > 0 && buffer.rows != 1) malformed("a recorded bank has several rows");
    }
    std::vector<BankRow> rows = banks.row(0);
    if (session.setup.pull) {
      const std::span<const int64_t> active = call.integers("active");
      if (active.size() + 1 != rows.size()) malformed("`active` does not match the banks");
      for (size_t i = 1; i < rows.size(); ++i) rows[i].wanted = active[i - 1] != 0;
    }
    const auto program = decode_cached(call.operand(1, Type::kInt32).all<const int32_t>());
    call.scalar_result(1) = session.feed.record({*program, rows, call.text("sites")}, measures);
  });
}

void advance(const Call& call) {
  with_session(call, [&](Session& session, int64_t handle) {
    call.scalar_result(1) = static_cast<int64_t>(session.feed.advance());
    call.scalar_result(0) = handle;
  });
}

void gradient(const Call& call) {
  with_session(call, [&](Session& session, int64_t) {
    const auto component = call.integer("component", 0, session.setup.components() - 1);
    const std::span<double> out = call.result(0, Type::kReal).all<double>();
    std::ranges::fill(out, 0.0);
    replayed(session).add_gradient(static_cast<int>(component), call.scalar_operand(1), out);
  });
}

void outcome(const Call& call) {
  with_session(call, [&](Session& session, int64_t) {
    const std::vector<bool>& outcomes = replayed(session).outcomes();
    const int64_t index = call.scalar_operand(1);
    if (index < 0 || index >= std::ssize(outcomes)) {
      malformed("the branch has ", outcomes.size(), " outcomes, and none at ", index);
    }
    call.scalar_result(0) = outcomes[index];
  });
}

void close_session(const Call& call) {
  with_session(call, [&](Session& session, int64_t handle) {
    if (session.feed.action() != Action::kDone) malformed("an unfinished circuit is closed");
    std::vector<std::span<double>> outputs;
    for (int64_t i = 0; i < call.results(); ++i) {
      outputs.push_back(call.result(i, Type::kReal).all<double>());
    }
    session.evaluation.copy_results(outputs);
    const std::lock_guard lock(registry().mutex);
    registry().sessions.erase(handle);
    std::set<int64_t>& handles = registry().runs[session.run].handles;
    handles.erase(handle);
    if (handles.empty()) registry().runs.erase(session.run);
  });
}

int64_t live_sessions() {
  const std::lock_guard lock(registry().mutex);
  return std::ssize(registry().sessions);
}

void abandon_sessions(Call::Run run) {
  const std::lock_guard lock(registry().mutex);
  registry().drop(run);
}

void abandon_idle_sessions() {
  Registry& all = registry();
  const std::lock_guard lock(all.mutex);
  const auto is_in_use = [&](int64_t handle) { return all.sessions.at(handle).use_count() > 1; };
  std::vector<Call::Run> idle;
  for (const auto& [run, open] : all.runs) {
    if (coarse_milliseconds() - open.last_use > 1000 * limits::kIdleSeconds &&
        std::ranges::none_of(open.handles, is_in_use)) {
      idle.push_back(run);
    }
  }
  for (const Call::Run run : idle) all.drop(run);
}

}  // namespace ketjit::runtime
