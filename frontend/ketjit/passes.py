"""The circuit optimisations, and what it takes to write one's own."""

from __future__ import annotations

from typing import Any

from ketjit._api.options import as_pass
from ketjit._api.pipelines import with_passes
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.passes.base import Constants, GatePass

__all__ = ["Constants", "Gate", "GatePass", "cancel_inverses", "merge_rotations"]


def cancel_inverses(qnode: Any) -> Any:
    """The QNode, with each gate that meets its inverse removed, whatever passes `qjit` runs."""
    return with_passes("cancel_inverses", [as_pass("cancel_inverses")], qnode)


def merge_rotations(qnode: Any) -> Any:
    """The QNode, with rotations about one axis merged, whatever passes `qjit` runs."""
    return with_passes("merge_rotations", [as_pass("merge_rotations")], qnode)
