"""Chooses between the matrix and the decomposition of a user's own operator.

As on `default.qubit`, the matrix decides. But gates are quicker to compile and have shift rules, so
a decomposition that gives the same matrix is used in its place. Trials cannot show that for every
value of a traced parameter, so there the matrix is used if it costs nothing, or else is compared at
run time.
"""

from __future__ import annotations

import contextlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import is_inexact, is_traced
from ketjit._capture import copies, subclasses
from ketjit._capture.builder import Builder, as_array
from ketjit._operators import formulas, matrices
from ketjit._primitives import guards

_MOST_COMPARED_WIRES = 8
_MOST_WIRES_OF_A_CHEAP_MATRIX = 3
_USUAL_RANGES = (0.2, 0.9), (-7, -4), (4, 7)
_OTHER_RANGES = (0, 0), (0, 0.01), (-0.9, 0), (1, 2), (2, 4), (-4, -1), (7, 30), (-1000, -30)


def prefers_matrix(op: Any, builder: Builder, phase_matters: bool) -> bool:
    if not (op.has_matrix or op.has_sparse_matrix) or len(op.wires) > matrices.MOST_WIRES:
        return False
    if not op.has_decomposition:
        return True
    same = _is_same(op, phase_matters) if len(op.wires) <= _MOST_COMPARED_WIRES else None
    if same and not matrices.is_constant(op):
        return _needs_matrix(op, builder, phase_matters)
    if same is not None:
        return not same
    # A matrix that a subclass has redefined is the one that it means.
    matrix = subclasses.definer(op, *subclasses.MATRIX)
    decomposition = subclasses.definer(op, *subclasses.DECOMPOSITION)
    return matrix is not None and (decomposition is None or matrix < decomposition)


def _matrices(op: Any) -> tuple[Any, Any]:
    """Its own, and that of its decomposition."""
    script = qml.tape.QuantumScript(op.decomposition())
    return qml.matrix(op, wire_order=op.wires), qml.matrix(script, wire_order=op.wires)


def _distance(own: Any, gates: Any, phase_matters: bool) -> Any:
    numbers = jnp if is_traced(own) or is_traced(gates) else np
    overlap = (gates.conj() * own).sum((-1, -2), keepdims=True)
    phase = 1 if phase_matters else numbers.exp(1j * numbers.angle(overlap))
    return abs(own - phase * gates).max()


def _needs_matrix(op: Any, builder: Builder, phase_matters: bool) -> bool:
    """For traced parameters. If it does not, the circuit checks the decomposition."""
    plain = copies.renumbered(copies.with_numpy_constants(op))
    try:
        _, formula = formulas.record(lambda: qml.matrix(plain, wire_order=plain.wires))
        own, gates = map(as_array, _matrices(plain))
    except Exception:  # The user's matrix may be written for NumPy alone.
        return False
    target, is_cheap = builder.target, len(op.wires) <= _MOST_WIRES_OF_A_CHEAP_MATRIX
    if target.takes_any_matrix and not target.options.watcher and is_cheap and not formula:
        return True
    distance = jax.lax.stop_gradient(_distance(own, gates, phase_matters))
    tolerance = max(jnp.finfo(x.dtype).eps for x in formulas.traced_parameters(op)) ** 0.5
    message = (
        f"the matrix and the decomposition of {op.name} differ at these parameters. Make them "
        "agree, or define only one."
    )
    builder.keep(guards.refuse(0.0, distance > tolerance, located(message, builder.site)))
    return False


def _is_same(op: Any, phase_matters: bool) -> bool | None:
    """Whether the two agree, with some numbers for the traced ones. None if they take no such."""
    rng = np.random.default_rng(0)
    if not all(is_inexact(x) for x in copies.parameters_of(op) if is_traced(x)):
        return None

    def differs(low: float, high: float) -> bool:
        trial = copies.renumbered(copies.with_numpy_constants(op))
        trial = copies.with_parameters(trial, is_traced, lambda x: rng.uniform(low, high, x.shape))
        own, gates = map(np.asarray, _matrices(trial))
        return bool(_distance(own, gates, phase_matters) > 1e-10)

    is_constant = matrices.is_constant(op)
    # The user's methods may fail in any way on numbers that they were not written for.
    try:
        if any(differs(*ends) for ends in _USUAL_RANGES[: 1 if is_constant else None]):
            return False
    except Exception:
        return None
    for ends in () if is_constant else _OTHER_RANGES:
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            if differs(*ends):
                return False
    return True
