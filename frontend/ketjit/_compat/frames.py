"""Walks Python's stack, which alone knows the user's line while a library is at work."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType


def innermost_frame(is_skipped: Callable[[FrameType], bool]) -> FrameType | None:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and is_skipped(frame):
        frame = frame.f_back
    return frame


def module_called_by(caller: FrameType) -> str:
    """The module of the function that a frame of this thread is calling."""
    callee = sys._getframe()
    while callee.f_back is not None and callee.f_back is not caller:
        callee = callee.f_back
    return str(callee.f_globals["__name__"])
