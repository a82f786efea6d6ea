// Faults that wait until all the devices of a mesh can fail together.
//
// A device that failed alone would leave the others in their next collective. So between ketjit_try
// and ketjit_catch a fault is only noted, and the device's further calls do nothing.
#pragma once

#include <string_view>

#include "calls/call.hpp"

namespace ketjit::runtime {

// ketjit_try, ketjit_catch and ketjit_raise.
void start_holding(const Call& call);
void stop_holding(const Call& call);
void raise_first(const Call& call);

// Notes the fault, unless the run is outside ketjit_try. Returns whether it has.
bool hold_fault(Call::Run run, Fault fault, std::string_view message);
bool holds_fault(Call::Run run);

// The results of a call that does nothing.
void clear_results(const Call& call);
// For such a ketjit_record. It varies, so that a loop which waits for either outcome ends.
void invent_outcome(const Call& call);

}  // namespace ketjit::runtime
