#include "simulators/subspace/charges.hpp"

#include <algorithm>
#include <cmath>

#include "support/error.hpp"

namespace ketjit::runtime::subspace {

double binomial(int total, int chosen) {
  double result = 1;
  for (int k = 0; k < std::min(chosen, total - chosen); ++k) {
    result = std::round(result * (total - k) / (k + 1));
  }
  return result;
}

Wires Charges::grouped() const {
  Wires all = 0;
  for (const Wires group : groups) all |= group;
  return all;
}

double Charges::size() const {
  double size = 1;
  for (const Wires group : groups) size *= binomial(count(group), count(group & member));
  return size;
}

void Charges::join(Wires wires) {
  if (count(wires) < 2) return;
  for (const Wires group : groups) wires |= group & wires ? group : 0;
  std::erase_if(groups, [&](Wires group) { return group & wires; });
  groups.insert(std::ranges::upper_bound(groups, wires), wires);
  const int ones = count(member & wires);
  member &= ~wires;
  for (int k = 0; k < ones; ++k) member |= lowest(wires & ~member);
}

void Charges::admit(const Transition& transition, std::span<const Wires> hints) {
  while (true) {
    // The wires that are left once those of one group have been paired off.
    Wires lowered = transition.flip & transition.value, raised = transition.flip ^ lowered;
    for (const Wires group : groups) {
      while ((lowered & group) && (raised & group)) {
        lowered ^= lowest(lowered & group);
        raised ^= lowest(raised & group);
      }
    }
    if (!lowered && !raised) return;
    if (!lowered || !raised) fail("A gate changes the number of ones, and so leaves the sector.");
    const auto hint =
        std::ranges::find_if(hints, [&](Wires x) { return x & lowered && x & raised; });
    const Wires among = hint == hints.end() ? ~Wires{0} : *hint;
    join(lowest(lowered & among) | lowest(raised & among));
  }
}

}  // namespace ketjit::runtime::subspace
