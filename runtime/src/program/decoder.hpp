// Reads instruction tables, and trusts nothing in them.
#pragma once

#include <span>

#include "program/program.hpp"

namespace ketjit::runtime {

// Throws if the table is malformed. What depends on the banks is checked when the program runs.
Program decode(std::span<const int32_t> table);

}  // namespace ketjit::runtime
