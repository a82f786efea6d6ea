// Tables, decoded once.
#pragma once

#include <memory>
#include <span>

#include "execute/unrolled.hpp"
#include "program/program.hpp"

namespace ketjit::runtime {

std::shared_ptr<const Program> decode_cached(std::span<const int32_t> table);

// Null if it is too long to hold at once.
std::shared_ptr<const Unrolled> unroll_cached(const std::shared_ptr<const Program>& program,
                                              std::span<const BankRow> banks,
                                              std::string_view sites, const Setup& setup,
                                              const Simulator& simulator);

void release_tables();

}  // namespace ketjit::runtime
