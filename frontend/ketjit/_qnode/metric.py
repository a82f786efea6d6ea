"""The Fubini-Study metric of a QNode's final state."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base import jaxpr_tools, tracing_state
from ketjit._base.errors import CompileError, located
from ketjit._base.wrappers import Function, wraps
from ketjit._compat import pennylane_internals
from ketjit._derivatives.argnums import Argnums, normalise
from ketjit._derivatives.flat import FlatCall, NotDifferentiableError, is_complex
from ketjit._derivatives.structure import nest
from ketjit._measurements.of_the_state import AmplitudesMP, FinalStateMP
from ketjit._qnode.transform_kinds import TransformKind, kind_of
from ketjit._staging import metric

_NAME = "metric_tensor"


def metric_tensor(qnode: qml.QNode, *, argnums: Argnums = None) -> Function:
    """Returns a function that gives the Fubini-Study metric of the QNode's final state.

    It is a quarter of the quantum Fisher information, and has the structure of a Hessian. The
    state is exact, whatever the QNode's measurements, shots and `diff_method`.

    Args:
        qnode: a QNode on a built-in device, without noise.
        argnums: the positional arguments that move the state, as for `grad`.
    """
    if not isinstance(qnode, qml.QNode):
        raise TypeError(f"{_NAME}: expected a QNode, but got {type(qnode).__name__}.")
    selection = normalise(_NAME, argnums)

    @wraps(qnode)
    def function(*args: Any, **kwargs: Any) -> Any:
        def call(measurement: type) -> FlatCall:
            return FlatCall(_NAME, measuring(qnode, measurement), args, kwargs, selection)

        first = call(FinalStateMP)
        inputs, tree = first.inputs, first.arguments.tree
        for k in (k for k, x in enumerate(inputs) if is_complex(x)):
            name = first.arguments.name(k)
            raise NotDifferentiableError(f"{_NAME}: {name} is complex. Pass its two real parts.")
        starts = np.cumsum([0, *(x.size for x in inputs)])
        spans = list(zip(inputs, map(slice, starts, starts[1:])))

        def state(measurement: type, point: jax.Array) -> jax.Array:
            leaves = [point[span].reshape(x.shape).astype(x.dtype) for x, span in spans]
            return call(measurement)(leaves)[0][0]

        with tracing_state.tracing(), tracing_state.usual_jax():
            point = jnp.concatenate([np.zeros(0), *(x.ravel() for x in inputs)])
            whole = flat_metric(state, point, [len(point)])
            blocks = [
                whole[rows, columns].reshape(x.shape + y.shape).astype(jnp.result_type(x, y))
                for (x, rows), (y, columns) in itertools.product(spans, spans)
            ]
        return nest(tree, tree, blocks)

    return function


def measuring(qnode: qml.QNode, measurement: type) -> qml.QNode:
    """The QNode's gates, and then this measurement alone."""

    @wraps(qnode.func)
    def circuit(*args: Any, **kwargs: Any) -> Any:
        qnode.func(*args, **kwargs)
        return measurement()

    kept = [b for b in qnode.compile_pipeline if kind_of(b) is not TransformKind.OF_MEASUREMENTS]
    changed = pennylane_internals.with_pipeline(qnode.update_shots(None), kept)
    changed.func, changed.diff_method = circuit, "best"
    return changed


def flat_metric(
    state: Callable[[type, jax.Array], jax.Array], point: jax.Array, blocks: Sequence[int]
) -> jax.Array:
    """These diagonal blocks of it. `state` runs the QNode with a measurement, at a point."""

    def trace(measurement: type) -> tuple[Any, list[Any]]:
        return jaxpr_tools.trace(lambda x: [state(measurement, x)], [jax.typeof(point)])

    jaxpr, consts = trace(FinalStateMP)
    if jaxpr.outvars[0].aval.shape != (0,):
        message = "the metric tensor needs one state, but the QNode has a batch. Use ketjit.vmap."
        raise CompileError(located(message))
    if (found := metric.natively(jaxpr, consts, point, blocks)) is not None:
        return found
    jaxpr, consts = trace(AmplitudesMP)
    if jaxpr.effects:
        jaxpr_tools.call(jaxpr, *consts, point)
    silent = functools.partial(jaxpr_tools.call, jaxpr_tools.silence(jaxpr), *consts)
    whole = metric.by_columns(lambda x: silent(x)[0], point, jnp.eye(len(point)))
    return metric.block_mask(blocks) * whole
