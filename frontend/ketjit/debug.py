"""Tools for looking inside compiled programs."""

from ketjit._callbacks.effects import callback, print
from ketjit._derivatives.verification import check_grads

__all__ = ["callback", "check_grads", "print"]
