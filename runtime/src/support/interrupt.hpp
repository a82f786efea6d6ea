// Ctrl-C. Python only notes the signal, and acts on it once the compiled program has returned.
#pragma once

#include <cstdint>

namespace ketjit::runtime {

// Says that this thread now works for that run of a program. A Ctrl-C stops the runs that have
// started by then.
void work_for_run(int64_t run);

// Throws if the run that this thread works for has been interrupted.
void check_interrupt();

// Starts watching for SIGINT. `stops_program` says whether the program lets one stop it; if not, it
// takes a second one to stop a run.
void watch_interrupts(bool (*stops_program)());

// For the end of the process: stops every run, also those that are still in XLA's queue.
void stop_all_runs();

}  // namespace ketjit::runtime
