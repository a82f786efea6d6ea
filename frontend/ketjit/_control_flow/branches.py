"""`cond` and `switch`."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import pennylane as qml

from ketjit._base import jaxpr_tools
from ketjit._base.errors import CompileError, located
from ketjit._base.jaxpr_tools import is_inexact, is_traced
from ketjit._base.wrappers import Function, require_callable
from ketjit._capture.builder import Builder
from ketjit._capture.queue import Queue
from ketjit._compat import jax_internals
from ketjit._control_flow.bodies import Body, queue_step, trace_body
from ketjit._control_flow.inlining import inline
from ketjit._control_flow.loops import predicate
from ketjit._control_flow.measure import as_bit
from ketjit._control_flow.operations import OffersOperation
from ketjit._operators import markers, operators
from ketjit._primitives import unbounded_loops
from ketjit._primitives.guards import guard_p
from ketjit._primitives.varying import call_per_shard
from ketjit._staging.nodes import Branch


class Cond(OffersOperation):
    """A function that runs the first of its branches whose predicate holds."""

    def __init__(self, holds: Any, fn: Function) -> None:
        require_callable("cond", fn)
        super().__init__()
        self._branches = [(holds, fn)]
        self._otherwise: Function | None = None
        functools.update_wrapper(self, fn, updated=())

    def else_if(self, predicate: Any) -> Callable[[Function], Self]:
        """Decorates a further branch."""

        def decorate(fn: Function) -> Any:
            require_callable("else_if", fn)
            self._branches.append((predicate, fn))
            return self

        return decorate

    def otherwise(self, fn: Function) -> Self:
        """Decorates the branch that runs when no predicate holds."""
        require_callable("otherwise", fn)
        self._otherwise = fn
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._noting(_choose, "cond", self._branches, self._otherwise, args, kwargs)


class Switch(OffersOperation):
    """A function that runs the branch with its index, or else its default."""

    def __init__(self, index: Any, default: Function) -> None:
        require_callable("switch", default)
        super().__init__()
        self._index, self._default = index, default
        self._cases: dict[int, Function] = {}
        functools.update_wrapper(self, default, updated=())

    def branch(self, case: int) -> Callable[[Function], Self]:
        """Decorates the branch for this index."""
        if operator.index(case) in self._cases:
            raise ValueError(located(f"switch: there is a branch for {case} already."))

        def decorate(fn: Function) -> Any:
            require_callable("branch", fn)
            self._cases[operator.index(case)] = fn
            return self

        return decorate

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        index = (
            self._index.astype(int)
            if is_traced(self._index) and not is_inexact(self._index)
            else self._index
        )
        branches = [(index == case, fn) for case, fn in self._cases.items()]
        return self._noting(_choose, "switch", branches, self._default, args, kwargs)


def cond(predicate: Any) -> Callable[[Function], Cond]:
    """Decorates a function that runs only if the predicate, which may be traced, holds.

    `.else_if(predicate)` and `.otherwise` decorate more branches. All take the arguments of the
    call, and return the same structure.
    """
    return functools.partial(Cond, predicate)


def switch(index: Any) -> Callable[[Function], Switch]:
    """Decorates the default branch for an integer that may be traced. `.branch(k)` adds a case."""
    return functools.partial(Switch, index)


def _choose(
    name: str,
    branches: Sequence[tuple[Any, Function]],
    last: Function | None,
    args: Any,
    kwargs: Any,
) -> Any:
    open_branches = []
    for holds, fn in branches:
        if isinstance(holds, qml.ops.MeasurementValue):
            return _on_measurement_values(branches, last, args, kwargs)
        if is_traced(holds):
            open_branches.append((predicate(holds, name), fn))
        elif holds:
            last = fn
            break
    if not open_branches:
        return last(*args, **kwargs) if last else None

    if jax_internals.varying_is_checked() and jax_internals.varying_axes(
        holds for holds, _ in open_branches
    ):
        # Shards that take different branches cannot meet inside them.
        return call_per_shard(lambda: _choose(name, open_branches, last, args, kwargs))

    predicates = [holds for holds, _ in open_branches]
    functions = [*(fn for _, fn in open_branches), last or (lambda *args, **kwargs: None)]
    bodies = [trace_body(name, functools.partial(fn, *args, **kwargs), []) for fn in functions]
    _check_results(name, bodies, last is not None)
    dtypes = [jnp.result_type(*avals) for avals in zip(*(body.avals for body in bodies))]
    bodies = [body.cast(dtypes) for body in bodies]
    has_gates = any(body.operators for body in bodies)
    if has_gates and inline(name, predicates, bodies):
        return bodies[0].tree.unflatten([])
    number = jnp.int32(len(predicates))
    for k, holds in reversed(list(enumerate(predicates))):
        number = jax.lax.select(holds, jnp.int32(k), number)
    if has_gates:
        node = Branch([body.program for body in bodies])
        outputs = node.bind([number, *(x for body in bodies for x in body.consts)], bodies[0].avals)
        queue_step(name, node, bodies)
    else:
        outputs = list(_classical_switch(number, bodies))
    return bodies[0].tree.unflatten(map(as_bit, outputs))


def _classical_switch(number: Any, bodies: Sequence[Body]) -> Sequence[Any]:
    axes = [
        frozenset().union(*(a.mat.varying for a in avals))
        for avals in zip(*(body.avals for body in bodies))
    ]

    def run() -> Sequence[Any]:
        return jax.lax.switch(
            number, [lambda b=b: [*map(jax_internals.vary, b(), axes)] for b in bodies]
        )

    jaxprs = [body.program.jaxpr for body in bodies]
    if not any(map(_prints_or_checks, jaxprs)):
        return run()
    # `vmap` of a switch runs every branch, with its prints and checks. Our loop of unknown length
    # takes the elements of a batch one by one, so a loop of one step runs only the chosen branch.
    blanks = [jnp.zeros(aval.shape, aval.dtype) for aval in bodies[0].avals]
    start = [jnp.asarray(True), *map(jax_internals.vary, blanks, axes)]
    return unbounded_loops.repeat(lambda first, *_: first, lambda *_: [False, *run()], start, None)[
        1:
    ]


def _prints_or_checks(jaxpr: Any) -> bool:
    has_guards = any(eqn.primitive is guard_p for eqn in jaxpr_tools.equations(jaxpr))
    return has_guards or jaxpr_tools.silence(jaxpr).effects != jaxpr.effects


def _on_measurement_values(branches: Any, last: Function | None, args: Any, kwargs: Any) -> None:
    """Outside `qjit`, PennyLane's conditional operators stand for the branches."""
    untaken: Any = None
    for holds, fn in [*branches, *([(True, last)] if last else [])]:
        taken = holds if untaken is None else untaken & holds
        untaken = holds == 0 if untaken is None else untaken & (holds == 0)
        for op in qml.tape.make_qscript(fn)(*args, **kwargs).operations:
            nested = isinstance(op, qml.ops.Conditional)
            qml.ops.Conditional(*((taken & op.meas_val, op.base) if nested else (taken, op)))


def _check_results(name: str, bodies: Sequence[Body], complete: bool) -> None:
    first, *others = bodies
    for body in others:
        shapes = [[aval.shape for aval in b.avals] for b in (first, body)]
        if not complete and first.tree != bodies[-1].tree:
            problem = "returns a value, so it needs an `otherwise` branch that returns one too."
        elif body.tree != first.tree:
            problem = (
                f"has branches that return {first.tree} and {body.tree}. Give them one structure."
            )
        elif shapes[0] != shapes[1]:
            problem = (
                f"has branches that return the shapes {shapes[0]} and {shapes[1]}. Make them equal."
            )
        else:
            continue
        raise CompileError(located(f"{name} {problem}"))


@operators.add_other.register(qml.ops.Conditional)
def _conditional(op: qml.ops.Conditional, builder: Builder, mods: operators.Modifiers) -> None:
    """PennyLane's own form of a branch, as a transform or a decomposition leaves it."""

    def apply() -> None:
        qml.apply(op.base)

    with Queue(builder.target) as queue:
        cond(markers.value_of(op.meas_val, builder))(apply)()
    operators.add_all([entry.op for entry in queue.operators()], builder, mods)
