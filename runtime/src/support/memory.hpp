// How much memory the process may still take.
#pragma once

#include <string>
#include <string_view>

namespace ketjit::runtime {

// The least that the machine, the process's control groups and its resource limits allow.
// `root` is the folder that holds the system's `proc` and `sys`.
double available_bytes(const std::string& root = "");

// Whether so many bytes can be allocated, once caches are dropped if need be. Small amounts always
// can: looking costs more than a small simulation, and failing to allocate is an error too.
bool fits_in_memory(double bytes);

// Throws unless the bytes fit. `what` starts the message.
void require_memory(double bytes, std::string_view what);

// Sets what drops the caches.
void set_memory_reclaimer(void (*reclaim)());

}  // namespace ketjit::runtime
