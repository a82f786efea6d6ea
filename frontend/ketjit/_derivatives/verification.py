"""Compares a function's derivatives with finite differences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ketjit._base.wrappers import Function, require_callable
from ketjit._derivatives import checks, sparse
from ketjit._derivatives.argnums import Argnums, normalise
from ketjit._derivatives.differences import Differences
from ketjit._derivatives.exact import Exact
from ketjit._derivatives.flat import Arrays, FlatCall, is_complex


def check_grads(
    fn: Function,
    args: Sequence[Any],
    *,
    argnums: Argnums = None,
    h: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> None:
    """Raises `AssertionError` if the Jacobian of `fn(*args)` differs from central differences.

    The message names each pair of a result's leaf and an argument's leaf that disagrees, with its
    worst entry.

    Args:
        fn: the function to check.
        args: a list or a tuple of its arguments.
        argnums: the arguments to check. By default, all that hold only floats or complex numbers.
        h: the step of the differences.
        rtol: the relative tolerance: by default 1e-5, or 1e-2 for single-precision arrays.
        atol: the absolute tolerance: by default `rtol / 100` times the size of the result, or of 1.
    """
    require_callable("check_grads", fn)
    if not isinstance(args, list | tuple):
        raise TypeError(
            f"check_grads: args must be a list or a tuple, but got {type(args).__name__}."
        )
    if argnums is None:
        argnums = [position for position, argument in enumerate(args) if _is_inexact(argument)]
    call = FlatCall("check_grads", fn, args, {}, normalise("check_grads", argnums))
    if not call.inputs:
        raise ValueError("check_grads: no argument holds only floats, so nothing can be checked.")

    def real_parts(inputs: Arrays) -> tuple[Arrays, Any]:
        # With real results, a complex function has a Jacobian whether or not it is holomorphic.
        outputs, outcome = call(inputs)
        checks.require_inexact(call, outputs, outcome)
        return [jnp.stack([y.real, y.imag]) if is_complex(y) else y for y in outputs], outcome

    # Reverse mode is the one that training uses, and that every custom rule has.
    exact, outcome = Exact(forward_ratio=np.inf).jacobian(real_parts, call.inputs)
    estimates, _ = Differences(h).jacobian(real_parts, call.inputs)
    outputs = outcome.results.arrays("check_grads")
    if rtol is None:
        single = any(jnp.finfo(x.dtype).bits < 64 for x in call.inputs + outputs)
        rtol = 1e-2 if single else 1e-5

    failures = []
    for index, (ours, theirs) in enumerate(zip(map(np.asarray, exact), map(np.asarray, estimates))):
        result, argument = divmod(index, len(call.inputs))
        floor = rtol / 100 * np.max(np.abs(outputs[result]), initial=1) if atol is None else atol
        excess = np.abs(ours - theirs) - (floor + rtol * np.abs(theirs))
        if not np.all(excess <= 0):
            worst = np.unravel_index(np.argmax(excess), excess.shape)
            entry = f", entry {list(map(int, worst))}," if worst else ""
            failures.append(
                f"the derivative of {outcome.results.name(result)} with respect to "
                f"{call.arguments.name(argument)}{entry} is {ours[worst]:.8g}, "
                f"but finite differences give {theirs[worst]:.8g}."
            )
    if failures:
        raise AssertionError("check_grads: " + "\nAlso, ".join(failures))


def _is_inexact(argument: Any) -> bool:
    leaves = map(sparse.values, jax.tree.leaves(argument, is_leaf=sparse.is_sparse))
    return all(
        isinstance(leaf, float | complex)
        or (hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, np.inexact))
        for leaf in leaves
    )
