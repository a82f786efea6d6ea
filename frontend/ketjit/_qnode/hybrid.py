"""The classical Jacobian of a QNode, for transforms such as `qml.metric_tensor` that need one.

PennyLane's own way of finding it does not work with this version of JAX.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit._base.jaxpr_tools import is_traced
from ketjit._staging.evaluator import Evaluator
from ketjit._staging.nodes import Form, Program
from ketjit._staging.packing import pack_atoms
from ketjit_mlir.dialects.attributes import Ref

Record = Callable[[Sequence[Any]], Any]  # Gives the tape for some positional arguments.


def _positions(last: Any) -> list[int]:
    argnums = last.kwargs.get("argnums")
    return [0] if argnums is None else [argnums] if isinstance(argnums, int) else list(argnums)


def with_traced_arguments(last: Any, args: Sequence[Any]) -> list[Any]:
    """A transform may expand a gate with a constant otherwise than one with a traced parameter."""
    chosen = _positions(last)
    return [jax.tree.map(jnp.copy, x) if k in chosen else x for k, x in enumerate(args)]


def mark_traced_as_trainable(tape: Any) -> None:
    parameters = tape.get_parameters(trainable_only=False)
    tape.trainable_params = [k for k, x in enumerate(parameters) if is_traced(x)]


class ClassicalJacobian:
    """Stands in for PennyLane's `CotransformCache`, for the last of these transforms."""

    def __init__(self, transforms: Sequence[Any], record: Record, args: Sequence[Any]) -> None:
        *earlier, self._last = transforms
        positions = _positions(self._last)
        self._chosen = [args[k] for k in positions]
        leaves, tree = jax.tree.flatten(self._chosen)
        places: list[tuple[int, int]] = []  # The tape and the number of each traced parameter.

        def parameters(*leaves: Any) -> list[Any]:
            given = dict(zip(positions, tree.unflatten(leaves)))
            tape = record([given.get(k, x) for k, x in enumerate(args)])
            mark_traced_as_trainable(tape)
            tapes, _ = qml.CompilePipeline(earlier)((tape,))
            found = [tape.get_parameters(trainable_only=False) for tape in tapes]
            self._count = len(tapes)
            places.extend(
                (t, k) for t, row in enumerate(found) for k, x in enumerate(row) if is_traced(x)
            )
            return [found[t][k] for t, k in places]

        jaxpr, self._consts = jaxpr_tools.trace(parameters, list(map(jax.typeof, leaves)))
        self._jaxpr = jaxpr_tools.silence(jaxpr)
        active = set(jaxpr.invars[len(self._consts) :])
        jaxpr_tools.spread_activity(jaxpr.eqns, active)
        self._trainable = {
            output: place
            for output, (place, atom) in enumerate(zip(places, jaxpr.outvars))
            if isinstance(atom, core.Var) and atom in active
        }

    def get_argnums(self, transform: Any) -> list[list[int]] | None:
        if transform != self._last:
            return None
        places = self._trainable.values()
        return [[k for t, k in places if t == tape] for tape in range(self._count)]

    def get_classical_jacobian(self, transform: Any, tape: int) -> Any:
        if transform != self._last:
            return None

        atoms = [self._jaxpr.outvars[n] for n, (t, _) in self._trainable.items() if t == tape]

        # Packed, since XLA would take seconds over an op for each parameter.
        def trainable(*chosen: Any) -> Any:
            given = [*self._consts, *jax.tree.leaves(chosen)]
            evaluator = Evaluator.called(Program(self._jaxpr), given)
            move, banks = pack_atoms(evaluator, atoms, [Form.REAL] * len(atoms), as_row=False)
            starts = np.cumsum([0, 0, *map(len, banks)])
            places = (move(Ref(k + 1)) for k in range(len(atoms)))
            index = [
                starts[place.bank] + place.offset + np.arange(x.aval.size).reshape(x.aval.shape)
                for place, x in zip(places, atoms)
            ]
            return jnp.concatenate(banks)[np.stack(index)]

        several = isinstance(self._last.kwargs.get("argnums"), list | tuple)
        argnums = tuple(range(len(self._chosen))) if several else 0
        return jax.jacobian(trainable, argnums)(*self._chosen)
