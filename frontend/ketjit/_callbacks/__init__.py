"""Calls from a compiled program to Python, and checks at run time."""

from ketjit._callbacks.effects import debug_assert
from ketjit._callbacks.pure import accelerate, pure_callback

__all__ = ["accelerate", "debug_assert", "pure_callback"]
