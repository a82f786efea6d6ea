"""The warning that a matrix product state raises while it runs, whoever has called the program."""

from __future__ import annotations

import ctypes
import warnings

from ketjit_runtime._library import library


class TruncationWarning(UserWarning):
    """A matrix product state has dropped more than 1e-6 of its weight, so results are approximate.

    A QNode that returns `discarded_weight` does not raise it.
    """


@ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p)
def _warn(message: bytes) -> bool:
    """True ends the run, since no exception can pass through it."""
    try:
        warnings.warn(message.decode(errors="replace"), TruncationWarning, stacklevel=1)
    except TruncationWarning:
        return True
    return False


def watch_truncation() -> None:
    library().ketjit_on_truncation(_warn)
