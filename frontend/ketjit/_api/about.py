"""`about`, for bug reports."""

from __future__ import annotations

import platform
from importlib import metadata

import ketjit_runtime


def about() -> None:
    """Prints the versions, the instruction set and the thread count."""
    rows = {
        name: metadata.version(name) for name in ("ketjit", "pennylane", "jax", "jaxlib", "numpy")
    }
    rows["python"] = platform.python_version()
    rows["platform"] = platform.platform()
    rows["instruction set"] = ketjit_runtime.instruction_set()
    rows["threads"] = str(ketjit_runtime.thread_count())
    for name, value in rows.items():
        print(f"{name + ':':17}{value}")
