"""Finds and loads the shared library."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from pathlib import Path
from typing import Any

# Each function's result type, then the types of its arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "ketjit_instruction_set": (ctypes.c_char_p,),
    "ketjit_thread_count": (ctypes.c_int,),
    "ketjit_set_thread_count": (None, ctypes.c_int),
    "ketjit_live_sessions": (ctypes.c_int64,),
    "ketjit_release_caches": (None,),
    "ketjit_available_bytes": (ctypes.c_double,),
}


def package_file(name: str) -> Path | None:
    """A file of this package, which an editable install spreads over two folders."""
    paths = (Path(folder, name) for folder in sys.modules["ketjit_runtime"].__path__)
    return next((path for path in paths if path.exists()), None)


@functools.cache
def library() -> ctypes.CDLL:
    path = os.environ.get("KETJIT_RUNTIME_LIBRARY") or package_file("libketjit.so")
    if path is None:
        raise ImportError(
            "ketjit's runtime has not been built. Install ketjit with pip, or in its source tree "
            "run: cmake -S runtime -B build/dev -G Ninja && cmake --build build/dev"
        )
    loaded = ctypes.CDLL(str(path))
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded
