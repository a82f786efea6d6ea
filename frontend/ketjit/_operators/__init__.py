"""From PennyLane's operators to gates."""

# Each registers its rules with `operators.add_other`.
from ketjit._operators import (  # noqa: F401
    allocations,
    excitations,
    markers,
    parities,
    powers,
    preparations,
    repetitions,
)
