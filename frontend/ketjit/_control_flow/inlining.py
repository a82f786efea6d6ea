"""Puts branches that only apply gates into the table around them, where the runtime skips them.

The circuit then stays one stretch, so a loop around it can be hoisted, and a batch is one call.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit._capture.builder import Builder
from ketjit._control_flow.bodies import Body, queue_marker
from ketjit._primitives.guards import guard_p
from ketjit._staging.evaluator import Evaluator
from ketjit._staging.nodes import Stretch, node_p
from ketjit._staging.shapes import only_moves

# The classical code of every branch runs, so it must be cheap.
_LARGEST_VALUE = 256
_LINEAR = {"add", "sub", "neg", "broadcast_in_dim", "convert_element_type", "dynamic_slice"}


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
    return straight and not jaxpr.outvars and all(map(_is_cheap, jaxpr.eqns))


def _is_cheap(eqn: core.JaxprEqn) -> bool:
    if eqn.primitive is node_p or only_moves(eqn):
        return True
    if any(inner.primitive is guard_p for inner in jaxpr_tools.equations_within(eqn)):
        return False  # It would raise for a branch that is not taken.
    sizes = [var.aval.size for var in (*eqn.outvars, *([] if _is_linear(eqn) else eqn.invars))]
    return jaxpr_tools.is_vectorisable(eqn) and max(sizes, default=0) <= _LARGEST_VALUE


def _is_linear(eqn: core.JaxprEqn) -> bool:
    """Whether a zero cotangent stays zero, whatever the inputs are."""
    if eqn.primitive.name == "mul":
        return any(isinstance(x, core.Literal) and np.isfinite(x.val).all() for x in eqn.invars)
    return eqn.primitive.name in _LINEAR or only_moves(eqn)


def _inputs(body: Body, taken: Any) -> list[Any]:
    """What the body's gates read. Unless it is taken, no NaN of its code reaches a derivative."""
    evaluator = Evaluator.called(body.program, body.consts)
    fenced: set[core.Var] = set()  # Computed from values that have passed a fence.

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
        fences = after_fence or not _is_linear(eqn)
        args = [fence(x) if fences and is_open(x) else evaluator.value(x) for x in eqn.invars]
        evaluator.values.update(zip(eqn.outvars, jaxpr_tools.bind(eqn, args)))
        fenced.update(var for var in eqn.outvars if fences and jaxpr_tools.is_inexact(var.aval))
    (stretch,) = body.program.steps
    atoms = body.program.equation(stretch).invars
    return [
        fence(x) if isinstance(x, core.Var) and x in fenced else evaluator.value(x) for x in atoms
    ]
