"""The circuit optimisations, and what it takes to write one's own."""

from __future__ import annotations

import copy
from typing import Any

import pennylane as qml

from ketjit._api.options import as_pass
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.passes.base import Constants, GatePass

__all__ = ["Constants", "Gate", "GatePass", "cancel_inverses", "merge_rotations"]


def _with_pass(name: str, qnode: Any) -> Any:
    if not isinstance(qnode, qml.QNode):
        raise TypeError(f"{name} decorates a QNode, not a {type(qnode).__name__}.")
    decorated = copy.copy(qnode)
    decorated._ketjit_passes = (*getattr(qnode, "_ketjit_passes", ()), as_pass(name))
    return decorated


def cancel_inverses(qnode: Any) -> Any:
    """The QNode, with each gate that meets its inverse removed, whatever passes `qjit` runs."""
    return _with_pass("cancel_inverses", qnode)


def merge_rotations(qnode: Any) -> Any:
    """The QNode, with rotations about one axis merged, whatever passes `qjit` runs."""
    return _with_pass("merge_rotations", qnode)
