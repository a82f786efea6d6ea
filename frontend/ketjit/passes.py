"""The circuit optimisations, and what it takes to write one's own."""

import pennylane as _qml

from ketjit._api.options import as_pass as _as_pass
from ketjit._api.pipelines import with_passes as _with_passes
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.passes.base import Constants, GatePass

__all__ = ["Constants", "Gate", "GatePass", "cancel_inverses", "merge_rotations"]


def cancel_inverses(qnode: _qml.QNode) -> _qml.QNode:
    """The QNode, with each gate that meets its inverse removed, whatever passes `qjit` runs."""
    return _with_passes("cancel_inverses", [_as_pass("cancel_inverses")], qnode)


def merge_rotations(qnode: _qml.QNode) -> _qml.QNode:
    """The QNode, with rotations about one axis merged, whatever passes `qjit` runs."""
    return _with_passes("merge_rotations", [_as_pass("merge_rotations")], qnode)
