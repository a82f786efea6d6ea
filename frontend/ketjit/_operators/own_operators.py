"""Chooses between the matrix and the decomposition of a user's own operator.

As on `default.qubit`, the matrix decides. But gates are quicker to compile and have shift rules, so
a decomposition that gives the same matrix is used in its place.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import is_inexact, is_traced
from ketjit._capture import copies, subclasses
from ketjit._operators import matrices

_MOST_COMPARED_WIRES = 8


def prefers_matrix(op: Any, phase_matters: bool) -> bool:
    if not (op.has_matrix or op.has_sparse_matrix) or len(op.wires) > matrices.MOST_WIRES:
        return False
    if not op.has_decomposition:
        return True
    same = _is_same(op, phase_matters) if len(op.wires) <= _MOST_COMPARED_WIRES else None
    if same is not None:
        return not same
    # A matrix that a subclass has redefined is the one that it means.
    matrix = subclasses.definer(op, *subclasses.MATRIX)
    decomposition = subclasses.definer(op, *subclasses.DECOMPOSITION)
    return matrix is not None and (decomposition is None or matrix < decomposition)


def _is_same(op: Any, phase_matters: bool) -> bool | None:
    """Whether the two agree, with some numbers for the traced ones. None if they take no such."""
    rng = np.random.default_rng(0)
    if not all(is_inexact(x) for x in copies.parameters_of(op) if is_traced(x)):
        return None

    def draw(low: float, high: float, like: Any) -> np.ndarray:
        return rng.uniform(low, high, like.shape)

    # The user's methods may fail in any way on numbers that they were not written for.
    try:
        op = copies.renumbered(copies.with_numpy_constants(op))
        for low, high in [(0, 1)] if matrices.is_constant(op) else [(0.2, 0.9), (-7, -4), (4, 7)]:
            trial = copies.with_parameters(op, is_traced, functools.partial(draw, low, high))
            own = np.asarray(qml.matrix(trial, wire_order=op.wires))
            script = qml.tape.QuantumScript(trial.decomposition())
            gates = np.asarray(qml.matrix(script, wire_order=op.wires))
            phase = 1 if phase_matters else np.exp(1j * np.angle(np.vdot(gates, own)))
            if not np.allclose(own, phase * gates, rtol=0, atol=1e-10):
                return False
    except Exception:
        return None
    return True
