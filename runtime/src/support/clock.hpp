// The time, for code that asks on every call.
#pragma once

#include <time.h>

#include <cstdint>

namespace ketjit::runtime {

// It never goes back, and may move in steps of a few milliseconds.
inline int64_t coarse_milliseconds() {
  timespec now{};
#ifdef CLOCK_MONOTONIC_COARSE
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  return int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace ketjit::runtime
