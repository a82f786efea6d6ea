"""What the circuits of one call are, found without simulating them."""

from ketjit._inspect.openqasm import to_openqasm
from ketjit._inspect.resources import Resources, count_resources

__all__ = ["Resources", "count_resources", "to_openqasm"]
