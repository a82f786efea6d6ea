// Shows a viewer the branches of a circuit, whether they are possible or not.
#pragma once

#include "execute/visit.hpp"

namespace ketjit::runtime {

// Shows the visit's branch if it ends here, and otherwise adds the visits that follow it.
void survey(const Visit& visit, Viewer& viewer, Path& path, Agenda& agenda);

}  // namespace ketjit::runtime
