#pragma once

#include <functional>

#include "support/error.hpp"
#include "support/random.hpp"
#include "tape/circuit.hpp"
#include "tape/settings.hpp"
#include "walk/query.hpp"

namespace ketjit {

class DeviceBatch {
 public:
  explicit DeviceBatch(const Settings& settings) { malformed("no device ", settings.device); }
  void add(std::span<const Operation>, std::vector<double>, const Query&, Random,
           std::function<void()>) {}
  void run() {}
  void refuse(const Measurement&) {}
};

}  // namespace ketjit
