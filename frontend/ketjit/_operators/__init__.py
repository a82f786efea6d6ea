"""From PennyLane's operators to gates."""

# Each registers its rules with `operators.add_other`.
from ketjit._operators import allocations, markers, parities, powers, preparations, repetitions  # noqa: F401
