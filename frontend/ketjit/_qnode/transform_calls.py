"""Calls one of PennyLane's transforms on a tape, around the places where it fails on tracers."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import NEEDS_A_VALUE, is_traced
from ketjit._capture import copies, subclasses
from ketjit._qnode.cutting import cut_circuit_mc

Transformed = tuple[Sequence[Any], Callable[[Any], Any]]


def unchanged(tape: Any) -> Transformed:
    return [tape], lambda results: results[0]


def script(ops: Sequence[Any]) -> Any:
    return qml.tape.QuantumScript(ops)


def bind(tape_transform: Callable[[Any], Any]) -> Any:
    return qml.transforms.core.BoundTransform(qml.transform(tape_transform))


def call(bound: Any, tape: Any) -> Transformed:
    function = bound.tape_transform
    if function not in _ADAPTED:
        return function(tape, *bound.args, **bound.kwargs)
    arguments = inspect.signature(function).bind(tape, *bound.args, **bound.kwargs)
    arguments.apply_defaults()
    return _ADAPTED[function](**arguments.arguments)


def on_gates(bound: Any, ops: Sequence[Any]) -> list[Any]:
    return list(call(bound, script(ops))[0][0].operations)


def _add_noise(tape: Any, noise_model: Any, **options: Any) -> Transformed:
    """A model with noise for measurements makes no tape of one that has none."""
    if not tape.measurements and getattr(noise_model, "meas_map", None):
        noise_model = qml.NoiseModel(noise_model.model_map, **noise_model.metadata)
    return qml.add_noise.tape_transform(tape, noise_model, **options)


def _merge_rotations(tape: Any, **options: Any) -> Transformed:
    """PennyLane adds angles with the library of the first one, and NumPy takes no tracer."""

    def merge(ops: Sequence[Any]) -> Transformed:
        fresh = tape.copy(operations=list(ops))  # The transform uses up its list.
        return qml.transforms.merge_rotations.tape_transform(fresh, **options)

    try:
        return merge(tape.operations)
    except NEEDS_A_VALUE:
        pass
    # Constants stay constants, so that those which cancel are still dropped.
    with jax.ensure_compile_time_eval():
        ops = [
            copies.with_parameters(op, _is_constant_angle, _as_jax) if _is_rotation(op) else op
            for op in tape.operations
        ]
        (merged,), finish = merge(ops)
    return [
        merged.copy(operations=list(map(copies.with_numpy_constants, merged.operations)))
    ], finish


def _is_rotation(op: Any) -> bool:
    if isinstance(op, qml.ops.Adjoint):
        return _is_rotation(op.base)
    return op in qml.ops.qubit.attributes.composable_rotations


def _is_constant_angle(value: Any) -> bool:
    return not is_traced(value)


def _as_jax(value: Any) -> Any:
    return jnp.asarray(value, float)


def _compile(tape: Any, pipeline: Sequence[Any], **options: Any) -> Transformed:
    def adapted(step: Any) -> Any:
        if getattr(step, "func", step) is not qml.transforms.merge_rotations:
            return step
        keywords = getattr(step, "keywords", {})
        return qml.transform(lambda tape: _merge_rotations(tape, **keywords))

    return qml.compile.tape_transform(tape, list(map(adapted, pipeline)), **options)


_ADAPTED: dict[Any, Callable[..., Transformed]] = {
    qml.add_noise.tape_transform: _add_noise,
    qml.compile.tape_transform: _compile,
    qml.cut_circuit_mc.tape_transform: cut_circuit_mc,
    qml.transforms.merge_rotations.tape_transform: _merge_rotations,
}


def confuses_observables(tape: Any) -> bool:
    """Whether two differ but have one hash, which PennyLane takes from their abridged text."""
    first: dict[int, Any] = {}
    for measurement in tape.measurements:
        parts = () if measurement.obs is None else subclasses.parts_of(measurement.obs)
        for part in parts:
            is_made_of_parts = isinstance(part, qml.ops.CompositeOp | qml.ops.SymbolicOp)
            if part.data and not is_made_of_parts:
                other = first.setdefault(part.hash, part)
                if not all(map(_is_equal, part.data, other.data)):
                    return True
    return False


def _is_equal(a: Any, b: Any) -> bool:
    if a is b or is_traced(a) or is_traced(b):
        return a is b
    return bool((a != b).nnz == 0 if hasattr(a, "nnz") else np.array_equal(a, b))
