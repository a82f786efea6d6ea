// The engine's thread pool, and interruption.
#pragma once

#include <cstddef>

namespace ketjit {

constexpr int kMaxThreads = 4096;

// Sums are taken over at most this many chunks, whose bounds do not depend on the number of
// threads, and added in order. So results are the same on any number of threads.
constexpr size_t kMaxChunks = 64;

// Throws if the computation is to stop. Call it between pieces of work.
void poll();

void run_on_pool(size_t tasks, void (*run)(const void* context, size_t task), const void* context);

// Runs work(0) to work(tasks - 1), with the help of any idle threads if `threaded`. The first
// exception ends it, and is thrown again here.
template <typename Work>
void parallel_for(size_t tasks, bool threaded, const Work& work) {
  if (threaded && tasks > 1) {
    const auto run = [](const void* context, size_t i) { (*static_cast<const Work*>(context))(i); };
    run_on_pool(tasks, run, &work);
  } else {
    for (size_t i = 0; i < tasks; ++i) work(i);
  }
}

}  // namespace ketjit
