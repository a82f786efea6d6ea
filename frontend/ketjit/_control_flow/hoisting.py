"""Takes the classical code out of a loop of known length whose body is one stretch of gates.

All its angles and wires are computed beforehand, as arrays with a row for each iteration. The
runtime then repeats the gates by itself, and JAX differentiates the angles as ordinary code.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ketjit._base import jaxpr_tools
from ketjit._capture.queue import current_target
from ketjit._control_flow.bodies import Body, queue_marker
from ketjit._control_flow.walked_arrays import take_rows
from ketjit._staging import iterations
from ketjit._staging.evaluator import Evaluator
from ketjit._staging.nodes import Stretch
from ketjit._staging.packing import pack

# A count of the gates needs no rows, and finds the period of a long loop by itself.
_MOST_COUNTED_ROWS = 64


def hoist(body: Body, carry: Sequence[Any], trips: int) -> Sequence[Any] | None:
    """Queues the loop and returns its last carry, if it can. The first carry counts the steps."""
    stretch, *others = body.program.steps
    if others or not isinstance(stretch, Stretch) or stretch.outcome or not 0 < trips < 2**31:
        return None
    target = current_target()
    watcher = target and target.options.watcher
    if (
        watcher
        and watcher.only_counts
        and trips > _MOST_COUNTED_ROWS
        and not body.program.jaxpr.effects
    ):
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
    if (
        trips * sum(atom.aval.size for atom in jaxpr.outvars[len(carry) :])
        > iterations.MOST_ELEMENTS
    ):
        return None
    carry, banks = iterations.run_all(jaxpr, consts, carry, rows, trips)
    queue_marker("for_loop", [body], lambda b: b.repeat(trips, tables[0], banks, body.facts))
    return carry
