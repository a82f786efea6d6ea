"""Walks Python's stack, which alone knows the user's line while a library is at work."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NamedTuple


class Line(NamedTuple):
    module: str
    file: str
    number: int


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def lines_from(frame: FrameType | None) -> Iterator[Line]:
    """The frame's current line, and then those of its callers."""
    while frame is not None:
        yield Line(module_of(frame), frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back


def lines_of(error: BaseException) -> list[Line]:
    """Those of its traceback, the innermost first."""
    steps = list(traceback.walk_tb(error.__traceback__))[::-1]
    return [Line(module_of(frame), frame.f_code.co_filename, number) for frame, number in steps]


def locals_where_raised(error: BaseException) -> list[Any]:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return list(frame.f_locals.values())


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
    return module_of(callee)
