"""What the circuits of one call are, found without simulating them."""

from ketjit._exports.openqasm import to_openqasm
from ketjit._exports.qir import to_qir
from ketjit._exports.resources import Resources, count_resources

__all__ = ["Resources", "count_resources", "to_openqasm", "to_qir"]
