"""Traces the body of a loop or a branch, which may or may not turn out to hold gates."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import pennylane as qml

from ketjit._base import jaxpr_tools
from ketjit._base.errors import CompileError, located
from ketjit._capture.builder import Builder, Facts, Marker
from ketjit._capture.queue import Queue, current_target, outside_a_qnode, pennylane_is_queuing
from ketjit._capture.target import NeedsUnrolling
from ketjit._operators.operators import add_operators
from ketjit._staging.nodes import Node, Program


@dataclass
class Body:
    program: Program
    consts: list[Any]
    operators: list[Any]
    facts: Facts
    tree: Any

    @property
    def avals(self) -> list[Any]:
        return [var.aval for var in self.program.jaxpr.outvars]

    def __call__(self, *args: Any) -> list[Any]:
        """Runs a body that holds no gates."""
        return jaxpr_tools.call(self.program.jaxpr, *self.consts, *args)

    def cast(self, dtypes: Sequence[Any]) -> Body:
        """The same body with results of these types."""
        jaxpr = self.program.jaxpr
        if all(a.dtype == dtype and not a.weak_type for a, dtype in zip(self.avals, dtypes)):
            return self

        def converted(*args: Any) -> list[Any]:
            # Unlike JAX's transforms, evaluating binds every node again, in the same order.
            return list(map(strong, jaxpr_tools.call(jaxpr, *args), dtypes))

        jaxpr, more = jaxpr_tools.trace(converted, [var.aval for var in jaxpr.invars])
        program = Program(jaxpr, self.program.steps)
        return Body(program, [*more, *self.consts], self.operators, self.facts, self.tree)


def strong(value: Any, dtype: Any) -> Any:
    return jnp.asarray(value, dtype)


def flatten(tree: Any, what: str) -> tuple[list[Any], Any]:
    leaves, structure = jax.tree.flatten(tree)
    try:
        return [jnp.asarray(leaf) for leaf in leaves], structure
    except TypeError as error:
        raise CompileError(located(f"{what} must be made of arrays and numbers. {error}")) from None


def is_operator(value: Any) -> bool:
    return isinstance(value, qml.operation.Operator)


def without_operators(result: Any) -> Any:
    """`lambda: qml.X(0)` returns its operator, but means only to apply it."""
    leaves = jax.tree.leaves(result, is_leaf=is_operator)
    if not leaves or not all(map(is_operator, leaves)):
        return result
    if getattr(qml.QueuingManager.active_context(), "refuses_gates", False):
        raise outside_a_qnode(leaves[0])
    return None


def trace_body(name: str, fn: Callable[..., Any], avals: Sequence[Any]) -> Body:
    target, foreign = current_target(), pennylane_is_queuing()
    found: list[Any] = []

    def flat(*args: Any) -> list[Any]:
        with target.edges.in_body() if target else contextlib.nullcontext():
            return run(*args)

    def run(*args: Any) -> list[Any]:
        lent = target.allocator.lent() if target else None
        with Queue(target, strict=not foreign) as queue:
            result = without_operators(fn(*args))
        if target and lent != target.allocator.lent():
            message = f"a wire that is allocated in {name} must be deallocated there, and no other."
            raise NeedsUnrolling(located(message))
        measurements = qml.measurements.MeasurementProcess
        if any(isinstance(op, measurements) for op in queue.queue) and target:
            raise CompileError(
                located(
                    f"a measurement such as qml.expval cannot be inside {name}. Return it after."
                )
            )
        leaves, tree = flatten(result, f"what {name} returns")
        entries = queue.operators() if target or foreign else []
        steps, facts = [], Facts()
        if entries and target is None:
            raise CompileError(
                located(
                    f"{name} depends on traced values here, so the PennyLane function that "
                    "collects these gates (a transform, or a decomposition) cannot see them."
                )
            )
        if entries and target:
            builder = Builder(target)
            add_operators(builder, target.rewrite_body(entries, builder))
            steps, facts = builder.finish(), builder.facts
        found.extend((steps, [entry.op for entry in entries], facts, tree))
        return leaves

    jaxpr, consts = jaxpr_tools.trace(flat, avals)
    steps, *rest = found
    return Body(Program(jaxpr, steps), consts, *rest)


def queue_marker(name: str, bodies: Sequence[Body], emit: Callable[[Builder], None]) -> None:
    operators = [op for body in bodies for op in body.operators]
    Marker(name, (wire for op in operators for wire in op.wires), emit, operators)


def queue_step(name: str, node: Node, bodies: Sequence[Body]) -> None:
    node.random = any(body.facts.random for body in bodies)

    def emit(builder: Builder) -> None:
        builder.step(node)
        for body in bodies:
            builder.note(body.facts)

    queue_marker(name, bodies, emit)


def runs_in_python(iterations: int, body: Callable[..., Any] | None = None) -> bool:
    """Whether so many iterations of a loop should be plain ones. It counts them if so."""
    # The loops of `qml.from_qasm3` carry its interpreter.
    if getattr(body, "__module__", None) == "pennylane.io.qasm_interpreter":
        return True
    target = current_target()
    return pennylane_is_queuing() or (target is not None and target.unrolls(iterations))
