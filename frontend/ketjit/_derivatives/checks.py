"""Whether a derivative exists, and whether the user's tangents and cotangents fit it."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ketjit._base.jaxpr_tools import is_inexact, is_traced
from ketjit._callbacks.effects import check_here
from ketjit._derivatives import sparse
from ketjit._derivatives.flat import (
    Arrays,
    FlatCall,
    FlatFunction,
    FlatResult,
    Leaves,
    NotDifferentiableError,
    at,
    is_complex,
)


def require_inexact(call: FlatCall, outputs: Arrays, outcome: FlatResult) -> None:
    for index, array in enumerate(outputs):
        if not is_inexact(array):
            raise NotDifferentiableError(
                f"{call.transform}: {outcome.results.name(index)} has dtype {array.dtype}, and "
                "integers have no derivative. "
                "Return it as aux, with has_aux=True."
            )


def with_jacobian(call: FlatCall, order: int = 1) -> FlatFunction:
    """The call, refusing results whose derivative of this order is not an array of numbers."""

    def checked(inputs: Arrays) -> tuple[Arrays, FlatResult]:
        outputs, outcome = call(inputs)
        require_inexact(call, outputs, outcome)
        complex_inputs = [index for index, array in enumerate(inputs) if is_complex(array)]
        for index, array in enumerate(outputs):
            if complex_inputs and (is_complex(array) or order > 1):
                subject = outcome.results.name(index) if is_complex(array) else "the gradient"
                raise NotDifferentiableError(
                    f"{call.transform}: {call.arguments.name(complex_inputs[0])} and {subject} "
                    "are both complex, so one complex matrix holds the derivative only if the "
                    "function is holomorphic. Use jvp or vjp, split either into real and "
                    "imaginary parts, or use JAX's own transform with holomorphic=True."
                )
        return outputs, outcome

    return checked


def with_gradient(call: FlatCall) -> FlatFunction:
    """The call, refusing any result but one real number."""

    def checked(inputs: Arrays) -> tuple[Arrays, FlatResult]:
        outputs, outcome = call(inputs)
        if len(outputs) != 1:
            problem = f"{len(outputs)} values. Use jacobian, or has_aux=True"
        elif outputs[0].shape:
            problem = f"an array of shape {outputs[0].shape}. Use jacobian"
        elif is_complex(outputs[0]):
            problem = "a complex number. Take its real part, or use jacobian"
        elif not is_inexact(outputs[0]):
            problem = f"an integer ({outputs[0].dtype}), which has no derivative"
        else:
            return outputs, outcome
        raise NotDifferentiableError(
            f"{call.transform}: the function must return a real scalar, but it returned {problem}."
        )

    return checked


def tangents(call: FlatCall, given: Any) -> Arrays:
    """The user's tangents, as one array for each input."""
    if not isinstance(given, list | tuple):
        raise TypeError(
            "jvp: tangents must be a list or a tuple with one entry for each differentiated "
            f"argument, but got {type(given).__name__}."
        )
    if len(given) != len(call.positions):
        raise TypeError(
            f"jvp: got {len(given)} tangents, but argnums selects the arguments {call.positions}."
        )
    vectors = Leaves.of(
        call.selection.unflatten(given),
        lambda path: f"the tangent of {call.arguments.describe(path)}",
    )
    expected = call.selection.flatten_up_to(call.arguments.tree.unflatten(call.arguments.leaves))
    for position, argument, tangent in zip(call.positions, expected, given):
        wanted, got = (jax.tree.structure(x, sparse.is_sparse) for x in (argument, tangent))
        if wanted != got:
            raise TypeError(
                f"jvp: the tangent of argument {position} has the structure {got}, "
                f"but that argument has {wanted}."
            )
    return _fit("jvp", vectors, "argument", call.arguments, call.inputs)


def cotangents(results: Leaves, outputs: Arrays, given: Any) -> Arrays:
    """The user's cotangents, as one array for each output."""
    vectors = Leaves.of(given, lambda path: at("the cotangent", path))
    flat = isinstance(given, list | tuple) and len(given) == len(vectors.leaves) == len(outputs)
    if vectors.tree != results.tree and not flat:
        raise TypeError(
            f"vjp: the cotangents have the structure {vectors.tree}, but the result has "
            f"{results.tree}. Give that structure, or a flat list of its leaves."
        )
    return _fit("vjp", vectors, "result", results, outputs)


def _fit(transform: str, vectors: Leaves, kind: str, primals: Leaves, arrays: Arrays) -> Arrays:
    fitted: list[Any] = []
    for index, (leaf, primal, array) in enumerate(zip(vectors.leaves, primals.leaves, arrays)):
        if not is_inexact(array):
            fitted.append(np.zeros(array.shape, jax.dtypes.float0))
            continue
        values = vectors.array(transform, index)
        if values.shape != array.shape:
            owner = (
                f"the data of that sparse {kind}" if sparse.is_sparse(primal) else f"that {kind}"
            )
            raise ValueError(
                f"{transform}: {vectors.name(index)} has shape {values.shape}, "
                f"but {owner} has shape {array.shape}."
            )
        if is_complex(values) and not is_complex(array):
            raise TypeError(
                f"{transform}: {vectors.name(index)} is complex, but that {kind} is real."
            )
        if sparse.is_sparse(leaf):
            message = f"{transform}: {vectors.name(index)} must have the indices of that {kind}."
            _require_same_indices(leaf, primal, message)
        fitted.append(values.astype(array.dtype))
    return fitted


def _require_same_indices(vector: Any, primal: Any, message: str) -> None:
    if type(vector) is not type(primal) or vector.shape != primal.shape:
        raise TypeError(message)
    for ours, theirs in zip(sparse.indices(vector), sparse.indices(primal)):
        if ours is not theirs:
            same = jnp.array_equal(ours, theirs)
            if not is_traced(same) and not same:
                raise ValueError(message)
            check_here(same, message)
