"""`for_loop` and `while_loop`."""

from __future__ import annotations

import contextlib
import operator
import types
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ketjit._base import jaxpr_tools
from ketjit._base.errors import CompileError, located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._base.tracing_state import is_tracing
from ketjit._base.wrappers import Function, require_callable, wraps
from ketjit._callbacks.effects import check_here
from ketjit._capture.target import HoldsSnapshot
from ketjit._compat import jax_internals
from ketjit._control_flow.bodies import (
    Body,
    flatten,
    queue_step,
    runs_in_python,
    strong,
    trace_body,
    without_operators,
)
from ketjit._control_flow.bounding import bounded
from ketjit._control_flow.hoisting import hoist
from ketjit._control_flow.measure import as_bit
from ketjit._control_flow.operations import OffersOperation
from ketjit._control_flow.progress import new_bar, with_progress
from ketjit._primitives import unbounded_loops
from ketjit._primitives.varying import call_per_shard, differs_between_shards
from ketjit._staging.nodes import Loop


class LoopFunction(OffersOperation):
    """A decorated body, which binds and pickles as a function. AutoGraph replaces it in a copy."""

    _converts_its_function = True

    def __init__(self, run: Function, body: Function) -> None:
        super().__init__()
        self._run, self._body = run, body
        wraps(body)(self)

    def __call__(self, *carry: Any) -> Any:
        return self._noting(self._run, self._body, *carry)

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        return getattr(self, "__qualname__", type(self).__name__)

    def __copy__(self) -> LoopFunction:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin


def for_loop(
    lower: Any, upper: Any, step: Any, *, progress: bool = False, allow_array_resizing: bool = False
) -> Callable[[Function], Function]:
    """Decorates `body(i, *carry)` as a loop over `range(lower, upper, step)`.

    Calling the result with the first carry runs the loop, and returns the last carry. The bounds
    may be traced. With `progress`, a bar shows how far the loop has come. A carry keeps its
    shapes, whatever `allow_array_resizing` says.
    """

    def decorate(body: Function) -> Function:
        require_callable("for_loop", body)

        def loop(body: Function, *carry: Any) -> Any:
            bounds = [_bound(x) for x in (lower, upper, step)]
            if not is_traced(bounds[2]) and bounds[2] == 0:
                raise ValueError(located("for_loop: the step must not be zero."))
            known = not any(map(is_traced, bounds))
            if not known:
                return _compile_for(body, carry, bounds, progress)
            if is_tracing() and not runs_in_python(len(range(*bounds)), body):
                with contextlib.suppress(HoldsSnapshot):
                    return _compile_for(body, carry, bounds, progress)
            result = _pack(carry)
            for index in new_bar(range(*bounds)) if progress else range(*bounds):
                result = body(index, *_unpack(result, len(carry)))
            return result if carry else None

        return LoopFunction(loop, body)

    return decorate


def while_loop(
    condition: Function, allow_array_resizing: bool = False
) -> Callable[[Function], Function]:
    """Decorates `body(*carry)` as a loop that runs while `condition(*carry)` holds.

    Calling the result with the first carry runs the loop, and returns the last carry.
    """
    require_callable("while_loop", condition)

    def decorate(body: Function) -> Function:
        require_callable("while_loop", body)

        def loop(body: Function, *carry: Any) -> Any:
            while not is_tracing() or runs_in_python(1, body):
                holds = condition(*carry)
                if is_traced(holds):
                    break
                if not holds:
                    return _pack(carry)
                carry = _unpack(body(*carry), len(carry))
            return _pack(_compile("while_loop", condition, body, carry, None))

        return LoopFunction(loop, body)

    return decorate


def _bound(value: Any) -> Any:
    if is_traced(value) and not value.shape and not jaxpr_tools.is_inexact(value):
        return value.astype(int)
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(located(f"for_loop: a bound must be an integer, not {value!r}.")) from None


def _pack(carry: Sequence[Any]) -> Any:
    """A carry as a body returns it."""
    return tuple(carry) if len(carry) > 1 else carry[0] if carry else None


def _unpack(result: Any, count: int) -> tuple[Any, ...]:
    if count > 1 and (not isinstance(result, tuple | list) or len(result) != count):
        raise CompileError(
            located(f"the loop carries {count} values, so its body must return {count}.")
        )
    return tuple(result) if count > 1 else (result,) * count


def _compile_for(body: Function, carry: Any, bounds: Sequence[Any], progress: bool) -> Any:
    lower, upper, step = bounds
    if is_traced(step):
        check_here(step != 0, "the step of for_loop is zero")
    if any(map(is_traced, (lower, upper, step))):
        trips = jnp.where(step == 0, 0, -((lower - upper) // step))
    else:
        trips = len(range(lower, upper, step))
        # The body may not even make sense, as when it indexes an empty array.
        if not trips and not progress:
            return _pack(carry)

    plain = not (is_traced(lower) or is_traced(step)) and (lower, step) == (0, 1)

    def index_at(count: Any) -> Any:
        return count if plain else lower + count * step

    may_bound = is_traced(trips) and not carry and not progress
    if may_bound and (fixed := bounded(lambda count: body(index_at(count)), trips)):
        return _compile_for(fixed[0], (), (0, fixed[1], 1), progress=False)

    def counted(count: Any, *state: Any) -> Any:
        result = body(index_at(count), *state)
        if not carry and jax.tree.leaves(without_operators(result)):
            raise CompileError(
                located("the body of for_loop returns a value, but was given no carry.")
            )
        return _pack([count + 1, *_unpack(result, len(carry))])

    if progress:

        def advance(count: Any, state: Any) -> Any:
            return _unpack(counted(count, *state), 1 + len(carry))[1:]

        return _pack(with_progress(_repeat, trips, advance, tuple(carry)))

    start = (np.zeros((), jax.dtypes.canonicalize_dtype(int)), *carry)
    known = None if is_traced(trips) else trips
    return _pack(_compile("for_loop", lambda count, *_: count < trips, counted, start, known)[1:])


def _repeat(trips: Any, step: Function, state: Any) -> Any:
    return _compile_for(step, [state], (0, trips, 1), progress=False)


def _compile(
    name: str, condition: Function, fn: Function, carry: Sequence[Any], trips: int | None
) -> Sequence[Any]:
    leaves, tree = flatten(tuple(carry), f"the carry of {name}")

    def unflatten(values: Sequence[Any]) -> Any:
        return tree.unflatten(map(as_bit, values))

    def step(*values: Any) -> Any:
        return _unpack(fn(*unflatten(values)), len(carry))

    # A carry takes the type that holds both its first value and what the body makes of it.
    while True:
        body = trace_body(name, step, [jax.typeof(x) for x in leaves])
        _check_carry(name, tree, leaves, body)
        dtypes = [jnp.result_type(x, aval) for x, aval in zip(leaves, body.avals)]
        before = [(x.dtype, jax_internals.varying_axes([x])) for x in leaves]
        leaves = list(map(jax_internals.vary_like, map(strong, leaves, dtypes), body.avals))
        if before == [(x.dtype, jax_internals.varying_axes([x])) for x in leaves]:
            break
    body = body.cast(dtypes)

    def test(*values: Any) -> Any:
        return predicate(condition(*unflatten(values)), name)

    if trips is None and differs_between_shards(test, leaves):
        return call_per_shard(lambda *x: _compile(name, condition, fn, unflatten(x), None), *leaves)
    hoisted = hoist(body, leaves, trips) if body.operators and trips is not None else None
    if hoisted is not None:
        return unflatten(hoisted)
    tested = trace_body(f"the condition of {name}", test, body.avals)
    if tested.operators:
        raise CompileError(located(f"the condition of {name} cannot apply gates or measure."))
    if not body.operators:
        return unflatten(unbounded_loops.repeat(lambda *c: tested(*c)[0], body, leaves, trips))
    node = Loop(tested.program.jaxpr, body.program, trips, counts=name == "for_loop")
    outputs = node.bind([*tested.consts, *body.consts, *leaves], body.avals)
    queue_step(name, node, [body])
    return unflatten(outputs)


def predicate(value: Any, name: str) -> Any:
    value = jnp.asarray(value)
    if value.size != 1:
        raise TypeError(
            located(f"{name}: a condition must be one value, but has shape {value.shape}.")
        )
    return value.reshape(()).astype(bool)


def _check_carry(name: str, tree: Any, leaves: Sequence[Any], body: Body) -> None:
    hidden = name == "for_loop"  # Its first value counts the steps.
    if body.tree != tree:
        before, after = (t.children()[hidden:] for t in (tree, body.tree))
        raise CompileError(
            located(
                f"the carry of {name} has the structure {before}, but the body returns {after}."
            )
        )
    paths = [path for path, _ in jax.tree.leaves_with_path(tree.unflatten(leaves))]
    for (first, *rest), leaf, aval in zip(paths, leaves, body.avals):
        if leaf.shape != aval.shape:
            place = f"{first.idx - hidden}{jax.tree_util.keystr(tuple(rest))}"
            raise CompileError(
                located(
                    f"carry {place} of {name} has the shape {leaf.shape}, but the body returns "
                    f"{aval.shape}. Start from its final shape, and fill it with .at[].set."
                )
            )
