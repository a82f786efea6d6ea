"""Takes the classical code out of a loop of known length whose body is one stretch of gates.

All its angles and wires are computed beforehand, as arrays with a row for each iteration. The
runtime then repeats the gates by itself, and JAX differentiates the angles as ordinary code.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from ketjit._base import jaxpr_tools
from ketjit._control_flow.bodies import Body, queue_marker
from ketjit._control_flow.walked_arrays import take_rows
from ketjit._staging.evaluator import Evaluator
from ketjit._staging.nodes import Stretch
from ketjit._staging.packing import pack

# A longer loop runs step by step, in constant memory.
_MOST_ELEMENTS = 1 << 20


def hoist(body: Body, carry: Sequence[Any], trips: int) -> Sequence[Any] | None:
    """Queues the loop and returns its last carry, if it can. The first carry counts the steps."""
    stretch, *others = body.program.steps
    if others or not isinstance(stretch, Stretch) or stretch.outcome or not 0 < trips < 2**31:
        return None
    tables = []
    program, body_consts, rows = take_rows(body.program, body.consts, trips)

    def iteration(*values: Any) -> list[Any]:
        evaluator = Evaluator.called(program, [*body_consts, *values])
        evaluator.run_effects()
        table, banks = pack(evaluator, stretch, as_row=True)
        tables.append(table)
        return [*map(evaluator.value, program.jaxpr.outvars), *banks]

    jaxpr, consts = jaxpr_tools.trace(
        iteration, [var.aval for var in program.jaxpr.invars[len(body_consts) :]]
    )
    count = len(carry)
    if trips * sum(atom.aval.size for atom in jaxpr.outvars[count:]) > _MOST_ELEMENTS:
        return None

    def step(values: Sequence[Any], row: Sequence[Any]) -> Any:
        outputs = jaxpr_tools.call(jaxpr, *consts, *values, *row)
        return outputs[:count], outputs[count:]

    largest = max((var.aval.size for eqn in jaxpr.eqns for var in eqn.outvars), default=0)
    independent = count == 1 and all(map(jaxpr_tools.is_vectorisable, jaxpr.eqns))
    if independent and len(jaxpr.outvars) == count:
        banks = []
    elif independent and trips * largest <= 4 * _MOST_ELEMENTS:
        counters = jnp.arange(trips, dtype=carry[0].dtype)
        banks = jax.vmap(lambda k, row: step([k], row)[1])(counters, rows)
    else:
        carry, banks = jax.lax.scan(step, list(carry), rows, trips)
    queue_marker("for_loop", [body], lambda b: b.repeat(trips, tables[0], banks, body.facts))
    return carry
