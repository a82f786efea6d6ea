"""Finds and loads the shared library."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from ctypes import c_bool, c_char_p, c_double, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

# Each function's result type, then the types of its arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "ketjit_instruction_set": (c_char_p,),
    "ketjit_thread_count": (c_int,),
    "ketjit_set_thread_count": (None, c_int),
    "ketjit_new_sequence": (c_int64, c_int64),
    "ketjit_live_sessions": (c_int64,),
    "ketjit_release_caches": (None,),
    "ketjit_available_bytes": (c_double,),
    "ketjit_watch_interrupts": (None, c_void_p, c_void_p),
    "ketjit_set_lapack": (None, c_void_p),
    "ketjit_on_truncation": (None, c_void_p),
    "ketjit_is_busy": (c_bool,),
    "ketjit_stop_all_runs": (None,),
    "ketjit_enter_callback": (None, c_void_p),
    "ketjit_leave_callback": (None, c_void_p, c_bool),
    "ketjit_open_native": (c_void_p, c_void_p, c_int, c_char_p, c_char_p),
    "ketjit_run_native": (None, c_void_p, c_void_p, c_int64, c_char_p),
    "ketjit_add_substitutes": (None, c_void_p, c_void_p, c_int64, c_char_p),
    "ketjit_close_native": (None, c_void_p),
    "ketjit_register_device": (c_int64, c_char_p, c_int, c_bool, c_void_p, c_void_p),
    "ketjit_unregister_device": (None, c_int64),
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
