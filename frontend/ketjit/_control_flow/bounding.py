"""Gives a loop of traced length a fixed one, where the state is an array of XLA's.

No classical code can run between the gates there. But a loop that indexes arrays with its counter
cannot usefully outlast them, so it can take a step for each row, and skip those beyond its length.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
from jax.extend import core

from ketjit._base.errors import CompileError, located
from ketjit._capture.queue import current_target
from ketjit._control_flow.bodies import trace_body
from ketjit._control_flow.inlining import inline
from ketjit._primitives import guards
from ketjit_mlir.arrays.resolving import TRACED_LOOP
from ketjit_mlir.simulators import XLA

Step = Callable[[Any], object]


def bounded(step: Step, trips: jax.Array) -> tuple[Step, int] | None:
    """Another step and a fixed number of them, which do the same, or None if there is no need."""
    target = current_target()
    if target is None or target.simulator is not XLA:
        return None
    body = trace_body("for_loop", step, [jax.core.ShapedArray((), trips.dtype)])
    most = _longest_axis(body.program.jaxpr)
    if not body.operators or body.program.jaxpr.outvars or not most:
        return None
    problem = f"this loop has more steps than the {most} rows of the arrays that it indexes"
    message = located(f"{problem}, which simulator='xla' and shard_state cannot run.")
    trips = guards.refuse(trips, trips > most, message)

    def unless_over(count: Any) -> None:
        if not inline("cond", [count < trips], [trace_body("for_loop", lambda: step(count), [])]):
            raise CompileError(located(f"simulator='xla' and shard_state cannot run {TRACED_LOOP}"))

    return unless_over, most


def _longest_axis(jaxpr: core.Jaxpr) -> int:
    """Of those that are indexed by something that depends on the last argument."""
    dependent, lengths = {jaxpr.invars[-1]}, [0]
    for eqn in jaxpr.eqns:
        reads = [isinstance(atom, core.Var) and atom in dependent for atom in eqn.invars]
        if any(reads):
            dependent.update(eqn.outvars)
        if eqn.primitive.name == "dynamic_slice":
            lengths += (n for n, flag in zip(eqn.invars[0].aval.shape, reads[1:]) if flag)
        elif eqn.primitive.name == "gather" and reads[1]:
            lengths += eqn.invars[0].aval.shape[:1]
    return max(lengths)
