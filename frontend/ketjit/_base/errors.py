"""The errors that users see, and the search for the line that caused one."""

from __future__ import annotations

import functools
import os
import sys
import warnings
from types import FrameType

_LIBRARIES = frozenset(
    "ketjit ketjit_mlir ketjit_runtime pennylane jax jaxlib malt autoray abc contextlib "
    "copy functools".split()
)


class CompileError(Exception):
    """The program cannot be compiled."""


class DifferentiableCompileError(CompileError):
    """The derivative does not exist, or cannot be computed by the chosen method."""


@functools.lru_cache(maxsize=4096)
def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def is_library_frame(frame: FrameType) -> bool:
    return _is_library(frame.f_globals.get("__name__", ""))


def user_frame() -> FrameType | None:
    """The innermost frame of the user's own code."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and is_library_frame(frame):
        frame = frame.f_back
    return frame


def user_site() -> str:
    """The user's current line, such as `train.py:31`, or an empty string."""
    frame = user_frame()
    if frame is None:
        return ""
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"


def located(message: str, site: str | None = None) -> str:
    """The message, led by the given site or by the user's current line."""
    site = user_site() if site is None else site
    return f"{site}: {message}" if site else message


def warn(message: str, site: str | None = None) -> None:
    """Tells the user that something which they asked for is not done as asked."""
    warnings.warn(located(message, site), stacklevel=2)


def traceback_site(error: BaseException) -> str:
    """The user's innermost line in the traceback of an error."""
    site, entry = "", error.__traceback__
    while entry is not None:
        if not is_library_frame(entry.tb_frame):
            site = f"{os.path.basename(entry.tb_frame.f_code.co_filename)}:{entry.tb_lineno}"
        entry = entry.tb_next
    return site
