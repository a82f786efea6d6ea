"""Refuses results that cannot fit, in words that give the GiB."""

from __future__ import annotations

import re

import ketjit_runtime
from ketjit._base.errors import CompileError, located

_UNCHECKED_BYTES = 64 << 20
_XLA_REFUSAL = re.compile(r"Out of memory allocating (\d+) bytes\.?")


def _shortage(needed: int) -> str:
    available = ketjit_runtime.available_bytes() / 2**30
    gibibytes = f"{needed / 2**30:.3g}" if needed < 2**1000 else "over 1e290"
    return f"need {gibibytes} GiB, but {available:.3g} GiB are available."


def require_room(needed: int, site: str) -> None:
    """Raises an error unless a QNode's results of so many bytes can fit."""
    if needed > _UNCHECKED_BYTES and needed > ketjit_runtime.available_bytes():
        raise CompileError(located(f"the results {_shortage(needed)}", site))


def in_gibibytes(message: str) -> str:
    """The text of an error of XLA's, with any failure to allocate spelt out."""
    return _XLA_REFUSAL.sub(lambda m: f"The function's arrays {_shortage(int(m[1]))}", message)
