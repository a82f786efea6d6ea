"""Computes the banks of all the steps of a loop beforehand, with a row for each step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit_mlir.dialects.attributes import Ref

# A longer loop runs step by step, in constant memory.
MOST_ELEMENTS = 1 << 20


def run_all(
    jaxpr: core.Jaxpr, consts: Sequence[Any], carry: Sequence[Any], rows: Sequence[Any], trips: int
) -> tuple[Sequence[Any], Sequence[Any]]:
    """The last carry, and the banks. The first carry counts the steps, and is not kept up.

    The jaxpr maps its constants, the carry and one of each of the rows to the carry and the banks.
    """
    count = len(carry)

    def step(values: Sequence[Any], row: Sequence[Any]) -> Any:
        outputs = jaxpr_tools.call(jaxpr, *consts, *values, *row)
        return outputs[:count], outputs[count:]

    largest = max((var.aval.size for eqn in jaxpr.eqns for var in eqn.outvars), default=0)
    independent = count == 1 and all(map(jaxpr_tools.is_vectorisable, jaxpr.eqns))
    if independent and len(jaxpr.outvars) == count:
        return carry, []
    if independent and trips * largest <= 4 * MOST_ELEMENTS:
        counters = jnp.arange(trips, dtype=carry[0].dtype)
        return carry, jax.vmap(lambda k, row: step([k], row)[1])(counters, rows)
    return jax.lax.scan(step, list(carry), rows, trips)


def relocation(
    first_constant: int, numbers: Sequence[int], row_sizes: Sequence[int] | None = None
) -> Callable[[Ref], Ref]:
    """Moves the places of a table into a larger one, where its banks have these numbers.

    With `row_sizes`, the table is the body of a loop, and each step reads the next row.
    """

    def move(ref: Ref) -> Ref:
        if not ref.bank:
            return Ref(0, first_constant + ref.offset)
        # In an inner loop, the stride goes on counting through the rows.
        stride = ref.stride or (row_sizes[ref.bank - 1] if row_sizes else 0)
        return Ref(numbers[ref.bank - 1], ref.offset, stride)

    return move
