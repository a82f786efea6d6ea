"""Exponentials and pulses, which a simulator applies through products of H with its state."""

# Each registers its rule with `operators.add_other`.
from ketjit._dynamics import evolutions, pulses  # noqa: F401
