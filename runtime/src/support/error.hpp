// Failures, with a code for programs and a text that is fit for users.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

#include "contract.hpp"

namespace ketjit::runtime {

struct Failure : std::runtime_error {
  Failure(Fault fault, const std::string& text) : std::runtime_error(text), fault(fault) {}
  Fault fault;
};

// Throws the parts, joined, and led by the site unless that is empty.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_with(Fault fault, std::string_view site,
                                                      const Parts&... parts) {
  std::ostringstream text;
  if (!site.empty()) text << site << ": ";
  (text << ... << parts);
  throw Failure(fault, text.str());
}

template <typename... Parts>
[[noreturn]] void fail_at(std::string_view site, const Parts&... parts) {
  fail_with(Fault::kRefused, site, parts...);
}

template <typename... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  fail_at("", parts...);
}

// For calls that break the contract of doc/runtime.md, which no user's program should cause.
template <typename... Parts>
[[noreturn]] void malformed(const Parts&... parts) {
  fail_with(Fault::kMalformed, "", "ketjit's runtime received a malformed call: ", parts..., ".");
}

[[noreturn]] inline void fail_on_interrupt() {
  fail_with(Fault::kInterrupted, "", "The circuit was interrupted.");
}

}  // namespace ketjit::runtime
