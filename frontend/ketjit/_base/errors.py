"""The errors that users see, and the search for the line that caused one."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
import warnings
from collections.abc import Iterable
from types import FrameType

from ketjit._compat.frames import Line, innermost_frame, lines_from, lines_of, module_of

_LIBRARIES = frozenset(
    "ketjit ketjit_mlir ketjit_runtime pennylane jax jaxlib malt autoray abc contextlib "
    "copy functools".split()
)
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep


class CompileError(Exception):
    """The program cannot be compiled."""


class DifferentiableCompileError(CompileError):
    """The derivative does not exist, or cannot be computed by the chosen method."""


class NeedsValue(CompileError):
    """The program may compile if a traced value is known."""


class UnfitType(CompileError, TypeError):
    """An object cannot be part of a compiled program."""


class NeedsTruth(NeedsValue):
    """The user's own `if` or `while` asks for it, which a compiled branch or loop would not."""


@functools.lru_cache(maxsize=4096)
def is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def is_library_frame(frame: FrameType) -> bool:
    return is_library(module_of(frame))


def user_frame() -> FrameType | None:
    """The innermost frame of the user's own code."""
    return innermost_frame(is_library_frame)


@functools.lru_cache(maxsize=4096)
def _is_installed(file: str) -> bool:
    """Whether the file belongs to Python or to an installed package."""
    folders = set(file.split(os.sep)) & {"site-packages", "dist-packages"}
    return bool(folders) or file.startswith((_STANDARD_LIBRARY, "<frozen "))


def _own_line(lines: Iterable[Line]) -> str:
    """The first line outside libraries. An installed package serves only if nothing else does."""
    found = None
    for line in lines:
        if is_library(line.module):
            continue
        if not _is_installed(line.file):
            found = line
            break
        found = found or line
    return f"{os.path.basename(found.file)}:{found.number}" if found else ""


def user_site() -> str:
    """The user's current line, such as `train.py:31`, or an empty string."""
    return _own_line(lines_from(user_frame()))


def located(message: str, site: str | None = None) -> str:
    """The message, led by the given site or by the user's current line."""
    site = user_site() if site is None else site
    return f"{site}: {message}" if site else message


def warn(message: str, site: str | None = None) -> None:
    """Tells the user that something which they asked for is not done as asked."""
    warnings.warn(located(message, site), stacklevel=2)


def traceback_site(error: BaseException) -> str:
    """The user's innermost line in the traceback of an error, or else the current one."""
    return _own_line([*lines_of(error), *lines_from(user_frame())])


def asking_library(error: BaseException) -> str | None:
    """The package that the user's line called, if the error comes from one other than JAX."""
    found = None
    for module, file, _ in lines_of(error):
        if not is_library(module) and not _is_installed(file):
            break
        package = "numpy" if module.startswith("pennylane.numpy") else module.partition(".")[0]
        if package not in ("jax", "jaxlib", *sys.stdlib_module_names) and not (
            found and package == "ketjit"
        ):
            found = package
    return found
