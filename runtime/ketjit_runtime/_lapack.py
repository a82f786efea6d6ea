"""Lends the runtime the BLAS and LAPACK of SciPy, as jaxlib takes them."""

from __future__ import annotations

import ctypes

from scipy.linalg import cython_blas, cython_lapack

from ketjit_runtime._library import library

# In the order of runtime/src/simulators/mps/matrix.cpp.
_ROUTINES = "zgemm", "zherk", "ztrsm", "zgeqp3", "zungqr", "zheevd", "zgesdd", "dsterf"

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def lend_lapack() -> None:
    capsules = cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__
    pointers = [_pointer_of(capsules[name], _name_of(capsules[name])) for name in _ROUTINES]
    pointers += [_of_openblas("get_num_threads"), _of_openblas("set_num_threads")]
    library().ketjit_set_lapack((ctypes.c_void_p * len(pointers))(*pointers))


def _of_openblas(name: str) -> int | None:
    """None if SciPy has another BLAS. Its wheels give the symbols a prefix."""
    blas = ctypes.CDLL(cython_blas.__file__)
    found = (getattr(blas, f"{prefix}openblas_{name}", None) for prefix in ("scipy_", ""))
    return next((ctypes.cast(one, ctypes.c_void_p).value for one in found if one), None)
