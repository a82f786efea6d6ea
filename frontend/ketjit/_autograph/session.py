"""What AutoGraph knows about the trace that this thread is in."""

from __future__ import annotations

import contextlib
import functools
import os
import site
import sys
import sysconfig
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ketjit._base import tracing_state
from ketjit._base.errors import CompileError, located

_FRAMEWORKS = frozenset({"jax", "jaxlib", "ketjit", "ketjit_mlir", "numpy", "pennylane"})


@dataclass(frozen=True)
class Block:
    """A branch or a loop body that is being traced."""

    repeats: bool
    # A loop of known length can still run as plain Python, if tracing it fails.
    optional: bool
    # The iterators that existed before the block, by their ids.
    iterators: frozenset[int]
    views: list[Any] = field(default_factory=list)


class _Session(threading.local):
    blocks: tuple[Block, ...] = ()
    disabled: int = 0
    # Installed modules that count as the user's own.
    included: tuple[str, ...] = ()
    # Whether a loop has turned a Python or NumPy value into a traced one, and whether it may.
    traced_python_value: bool = False
    keep_python_values: bool = False
    # Why each function that was left as it is could not be converted.
    skipped: tuple[str, ...] = ()


current = _Session()


class Unsettled(CompileError):
    """A loop changes the type of its state, which may settle after the first iteration."""


@contextlib.contextmanager
def using(**values: Any) -> Iterator[None]:
    before = {name: getattr(current, name) for name in values}
    vars(current).update(values)
    try:
        yield
    finally:
        vars(current).update(before)


def inside(block: Block) -> contextlib.AbstractContextManager[None]:
    return using(blocks=(*current.blocks, block))


def active() -> bool:
    return tracing_state.is_tracing() and not current.disabled


def can_unroll() -> bool:
    return any(block.optional for block in current.blocks)


def prefer_python(reason: str) -> None:
    """Gives up tracing the innermost loop that can run as plain Python, if there is one."""
    if can_unroll():
        raise CompileError(located(reason))


def is_library(module: str | None) -> bool:
    """Whether a module is left as it is: the standard library, and whatever is installed."""
    module = module or ""
    if module.partition(".")[0] in _FRAMEWORKS:
        return True
    if any(module == name or module.startswith(f"{name}.") for name in current.included):
        return False
    return _is_installed(module)


@functools.cache
def _is_installed(module: str) -> bool:
    if module == "__main__":
        return False
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None:
        return module.partition(".")[0] in sys.stdlib_module_names
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return os.path.realpath(file).startswith(tuple(os.path.realpath(f) + os.sep for f in folders))
