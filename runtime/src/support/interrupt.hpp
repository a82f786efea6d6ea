// Ctrl-C.
#pragma once

namespace ketjit {

// Throws if the user has interrupted the work of this thread.
inline void check_interrupt() {}

}  // namespace ketjit
