// The functions of COMPUTE.
#pragma once

#include <algorithm>
#include <utility>

#include "support/error.hpp"

namespace ketjit::runtime {

// Python's // and %, for a divisor other than 0. The quotient wraps around.
inline std::pair<int64_t, int64_t> divide(int64_t a, int64_t b) {
  if (b == -1) return {static_cast<int64_t>(-static_cast<uint64_t>(a)), 0};
  const int64_t quotient = a / b, rest = a % b;
  if (rest != 0 && (rest < 0) != (b < 0)) return {quotient - 1, rest + b};
  return {quotient, rest};
}

[[gnu::always_inline]] inline int64_t calculate(Arithmetic function, int64_t a, int64_t b,
                                                int64_t c) {
  const uint64_t x = a, y = b;  // These wrap around.
  switch (function) {
    case Arithmetic::kCopy:
      return a;
    case Arithmetic::kAdd:
      return x + y;
    case Arithmetic::kSubtract:
      return x - y;
    case Arithmetic::kMultiply:
      return x * y;
    case Arithmetic::kDivide:
      return b == 0 ? 0 : divide(a, b).first;
    case Arithmetic::kModulo:
      return b == 0 ? 0 : divide(a, b).second;
    case Arithmetic::kAnd:
      return a & b;
    case Arithmetic::kOr:
      return a | b;
    case Arithmetic::kXor:
      return a ^ b;
    case Arithmetic::kShiftLeft:
      return y < 64 ? x << y : 0;
    case Arithmetic::kShiftRight:
      return a >> std::min<uint64_t>(y, 63);
    case Arithmetic::kMin:
      return std::min(a, b);
    case Arithmetic::kMax:
      return std::max(a, b);
    case Arithmetic::kEqual:
      return a == b;
    case Arithmetic::kUnequal:
      return a != b;
    case Arithmetic::kLess:
      return a < b;
    case Arithmetic::kAtMost:
      return a <= b;
    case Arithmetic::kSelect:
      return a != 0 ? b : c;
  }
  malformed("the runtime lacks the function ", static_cast<int32_t>(function));
}

}  // namespace ketjit::runtime
