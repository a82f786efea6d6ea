"""Puts branches that only apply gates into the table around them, where the runtime skips them.

The circuit then stays one stretch, so a loop around it can be hoisted, and a batch is one call.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit._capture.builder import Builder
from ketjit._control_flow.bodies import Body, queue_marker
from ketjit._staging import harmless
from ketjit._staging.evaluator import Evaluator
from ketjit._staging.nodes import Stretch, node_p, nodes_behind


def inline(name: str, predicates: Sequence[Any], bodies: Sequence[Body]) -> bool:
    """Queues the branches, if it can. The last body is for when no predicate holds."""
    if not all(map(_is_plain, bodies)):
        return False
    cases = []
    earlier = None
    for holds, body in zip([*predicates, None], bodies):
        if body.operators:
            taken = holds if earlier is None else ~earlier if holds is None else holds & ~earlier
            cases.append((taken, body, _inputs(body, taken)))
        if holds is not None:
            earlier = holds if earlier is None else earlier | holds

    def emit(builder: Builder) -> None:
        for taken, body, inputs in cases:
            (stretch,) = body.program.steps
            assert isinstance(stretch, Stretch)
            builder.conditional(taken, stretch, inputs, body.facts)

    queue_marker(name, bodies, emit)
    return True


def _is_plain(body: Body) -> bool:
    steps, jaxpr = body.program.steps, body.program.jaxpr
    straight = len(steps) <= 1 and all(isinstance(s, Stretch) and not s.outcome for s in steps)
    return straight and not jaxpr.outvars and all(map(harmless.is_cheap, jaxpr.eqns))


def _inputs(body: Body, taken: Any) -> list[Any]:
    """What the body's gates read. Unless it is taken, no NaN of its code reaches a derivative."""
    evaluator = Evaluator.called(body.program, body.consts)
    fenced: set[core.Var] = set()  # Computed from values that have passed a fence.

    # A fence on a measured bit would keep the angles from being computed beforehand.
    needs_no_fence = harmless.is_smooth if nodes_behind(taken) else harmless.is_linear

    def is_open(atom: Any) -> bool:
        return (
            isinstance(atom, core.Var) and jaxpr_tools.is_inexact(atom.aval) and atom not in fenced
        )

    def fence(atom: Any) -> Any:
        return jnp.where(taken, evaluator.value(atom), jnp.ones((), atom.aval.dtype))

    for eqn in body.program.jaxpr.eqns:
        if eqn.primitive is node_p:
            continue
        after_fence = any(isinstance(atom, core.Var) and atom in fenced for atom in eqn.invars)
        fences = after_fence or not needs_no_fence(eqn)
        args = [fence(x) if fences and is_open(x) else evaluator.value(x) for x in eqn.invars]
        evaluator.values.update(zip(eqn.outvars, jaxpr_tools.bind(eqn, args)))
        fenced.update(var for var in eqn.outvars if fences and jaxpr_tools.is_inexact(var.aval))
    (stretch,) = body.program.steps
    atoms = body.program.equation(stretch).invars
    return [
        fence(x) if isinstance(x, core.Var) and x in fenced else evaluator.value(x) for x in atoms
    ]
