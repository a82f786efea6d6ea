"""The derivative by prepared amplitudes, from runs with shots.

A readout is a quadratic form of the amplitudes. So the difference of its values at two shifted
states gives its exact slope, however large the shift. Each is run as a normalised state.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from ketjit._primitives import random_keys
from ketjit._staging.circuit import ClosedCircuit
from ketjit._staging.nodes import Table
from ketjit_mlir.dialects.attributes import Ref
from ketjit_mlir.dialects.quantum import Gate

_SHIFT = 0.8  # Near 1 the shots' noise counts least, but at 1 a shifted state may vanish.
_MOST_REALS_AT_ONCE = 1 << 20

Run = Callable[[Any, Sequence[Any]], list[Any]]  # Takes the key and the banks.


def run(circuit: ClosedCircuit, key: Any, banks: Sequence[Any]) -> list[Any]:
    """`circuit(key, banks)`, with such a derivative for each `StatePrep` of traced amplitudes."""
    items, banks, own = list(circuit.table.items), list(banks), []
    for k, item in enumerate(items if circuit.settings.device.shots else ()):
        if isinstance(item, Gate) and item.name == "StatePrep" and item.params[0].bank:
            bank, start, _ = item.params[0]
            own.append(len(banks))
            banks.append(banks[bank - 1][:, start : start + 2 * 2 ** len(item.wires)])
            items[k] = item.replace(params=(Ref(len(banks)),))
    if not own:
        return circuit(key, banks)
    fn: Run = dataclasses.replace(circuit, table=Table(tuple(items), circuit.table.constants))
    for place in own:
        fn = _with_rule(fn, place)
    return fn(key, banks)


def _with_rule(plain: Run, place: int) -> Run:
    fn = jax.custom_jvp(lambda key, banks: plain(key, banks))

    def rule(primals: Any, tangents: Any) -> tuple[list[Any], list[Any]]:
        key, banks = primals
        moves = {k: x for k, x in enumerate(tangents[1]) if not isinstance(x, SymbolicZero)}
        move = moves.pop(place, None)

        def changed(run: Run, key: Any, given: dict[int, Any]) -> list[Any]:
            return run(key, [given.get(k, x) for k, x in enumerate(banks)])

        if moves:
            given = {k: banks[k] for k in moves}
            results, slopes = jax.jvp(lambda x: changed(plain, key, x), [given], [moves])
        else:
            results = fn(key, banks)
            slopes = list(map(jnp.zeros_like, results))
        if move is None:
            return results, slopes
        size = banks[place].shape[1]

        def shifted(number: Any) -> list[Any]:
            sign = 1 - 2 * (number // size)
            state = banks[place] + _SHIFT * sign * (jnp.arange(size) == number % size)
            weight = (state**2).sum()
            found = changed(fn, random_keys.derive(key, number), {place: state / jnp.sqrt(weight)})
            return [x * sign * weight / (2 * _SHIFT) for x in found]

        at_once = min(max(_MOST_REALS_AT_ONCE // size, 1), 2 * size)
        rows = jax.lax.map(shifted, np.arange(2 * size), batch_size=at_once)
        return results, [x + move[0] @ (y[:size] + y[size:]) for x, y in zip(slopes, rows)]

    fn.defjvp(rule, symbolic_zeros=True)
    return fn
