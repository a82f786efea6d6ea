"""From PennyLane's operators to gates."""

# Each registers its rules with `operators.add_other`.
from ketjit._operators import markers, powers, preparations, repetitions  # noqa: F401
