// Reads instruction tables, and trusts nothing in them.
#pragma once

#include "tape/recorder.hpp"
#include "tape/settings.hpp"

namespace ketjit::runtime {

// Gives the table's instructions to the recorder. The slots from `first_slot` on are the table's
// real banks, in order.
void decode(const Table& table, int64_t first_slot, Recorder& recorder);

}  // namespace ketjit::runtime
