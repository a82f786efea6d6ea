// The calls of doc/runtime.md.
#pragma once

#include "calls/call.hpp"

namespace ketjit::runtime {

void execute(const Call& call);
void metric(const Call& call);

void open_session(const Call& call);
void record(const Call& call);
void advance(const Call& call);
void gradient(const Call& call);
void outcome(const Call& call);
void close_session(const Call& call);

void shard(const Call& call);

void draw(const Call& call);
// The number of a new sequence of calls, whose keys follow from the seed.
int64_t new_sequence(int64_t seed);

int64_t live_sessions();
// Frees the sessions of a run that has failed.
void abandon_sessions(Call::Run run);
// Frees those that have long been unused. It is for when memory is short.
void abandon_idle_sessions();

}  // namespace ketjit::runtime
