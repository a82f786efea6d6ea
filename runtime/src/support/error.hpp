// Failures whose text is fit for users.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string_view>

namespace ketjit::runtime {

// Throws the parts, joined, and led by the site unless that is empty.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_at(std::string_view site, const Parts&... parts) {
  std::ostringstream text;
  if (!site.empty()) text << site << ": ";
  (text << ... << parts);
  throw std::runtime_error(text.str());
}

template <typename... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  fail_at("", parts...);
}

// For calls that break the contract of doc/runtime.md, which no user's program should cause.
template <typename... Parts>
[[noreturn]] void malformed(const Parts&... parts) {
  fail("ketjit's runtime received a malformed call: ", parts..., ".");
}

}  // namespace ketjit::runtime
