"""The Fubini-Study metric of a circuit's state, by the runtime or from derivatives of the state."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core
from jax.flatten_util import ravel_pytree

from ketjit._base import jaxpr_tools
from ketjit._primitives.opaque import Request, Slots, opaque_p
from ketjit._staging.circuit import CIRCUIT, ClosedCircuit
from ketjit._staging.interpreter import widen
from ketjit_mlir.dialects import calls
from ketjit_mlir.dialects.attributes import Symbol
from ketjit_mlir.dialects.quantum import Measure
from ketjit_mlir.dialects.readouts import FinalState, State
from ketjit_mlir.programs.tree import Assign, descend

BUDGET = 1 << 30  # The bytes of the tangent states that are held at once.

Vector: TypeAlias = jax.Array


@dataclass(frozen=True, eq=False, repr=False)
class _MetricCircuit(ClosedCircuit):
    """Its last argument holds the directions. It has no derivative of its own."""

    active: tuple[int, ...]
    blocks: tuple[int, ...]

    def _stage(self, args: list[Any], directions: list[Slots], gradients: Slots) -> Any:
        arguments, *rest = super()._stage(args[:-1], directions, gradients)
        return [*arguments, widen(args[-1])], *rest

    def _call(self, request: Request, replay: Symbol | None) -> calls.Call:
        active, site = tuple(k + 1 for k in self.active), self.settings.site
        return calls.Metric(CIRCUIT, active=active, blocks=self.blocks, budget=BUDGET, site=site)


def by_columns(state: Callable[[Vector], Vector], point: Vector, directions: Vector) -> jax.Array:
    """It takes a JVP and a VJP of the state for each direction, and holds only a few states."""
    psi, pull = jax.vjp(state, point)
    weight = jnp.vdot(psi, psi).real  # A matrix that is not unitary changes it.

    def column(direction: Vector) -> Vector:
        _, tangent = jax.jvp(state, [point], [direction])
        return pull(jnp.conj(tangent - psi * jnp.vdot(psi, tangent) / weight))[0] / weight

    metric = jax.lax.map(column, directions) @ directions.T
    return (metric + metric.T) / 2


def block_mask(blocks: Sequence[int]) -> jax.Array:
    numbers = jnp.asarray(np.repeat(np.arange(len(blocks)), blocks))
    return numbers[:, None] == numbers


def natively(
    jaxpr: core.Jaxpr, consts: Sequence[Any], point: Vector, blocks: Sequence[int]
) -> jax.Array | None:
    """The metric, if the function of the point only runs a closed circuit without measurements.

    That circuit ends in a `FinalState`. A result that is not the circuit's own has a watch on it.
    """
    runs = [eqn for eqn in jaxpr.eqns if _is_native(eqn)]
    if len(runs) != 1 or _source(jaxpr, jaxpr.outvars[0]) not in runs:
        return None
    circuit, (_, _, *atoms) = runs[0].params["fn"], runs[0].invars
    before = jaxpr.replace(eqns=jaxpr.eqns[: jaxpr.eqns.index(runs[0])], outvars=atoms)
    moving = {jaxpr.invars[-1]}
    jaxpr_tools.spread_activity(before.eqns, moving)
    active = tuple(k for k, x in enumerate(atoms) if isinstance(x, core.Var) and x in moving)
    reals, count = sum(atoms[k].aval.size for k in active), len(point)
    banks = jaxpr_tools.call(before, *consts, point)
    if not reals:
        return jnp.zeros((count, count))

    def joined(point: Vector) -> Vector:
        found = jaxpr_tools.call(jaxpr_tools.silence(before), *consts, point)
        return jnp.concatenate([found[k].ravel() for k in active])

    def of(blocks: Sequence[int], directions: jax.Array) -> jax.Array:
        sizes = [sum(blocks) ** 2]
        staged = _MetricCircuit(circuit.settings, sizes, circuit.table, active, tuple(blocks))
        return _with_derivatives(staged)(banks, directions)

    # The tangent states are those of the arguments or those of the gates, whichever are fewer.
    if count <= reals or len(blocks) > 1:
        return of(blocks, jax.vmap(lambda v: jax.jvp(joined, [point], [v])[1])(jnp.eye(count)))
    slopes = jax.jacrev(joined)(point)
    return slopes.T @ of([reals], jnp.zeros((0, reals))) @ slopes


def _is_native(eqn: core.JaxprEqn) -> bool:
    circuit = eqn.params["fn"] if eqn.primitive is opaque_p else None
    if type(circuit) is not ClosedCircuit or circuit.settings.registration:
        return False
    items = list(descend(circuit.table.items))
    return (
        not circuit.settings.device.is_array
        and any(isinstance(item, FinalState) for item in items)
        and not any(isinstance(item, Assign) and isinstance(item.op, Measure) for item in items)
    )


def _source(jaxpr: core.Jaxpr, atom: Any) -> core.JaxprEqn | None:
    """The equation of which the atom is a result, in whatever shape."""
    for eqn in reversed(jaxpr.eqns):
        if any(atom is var for var in eqn.outvars):
            if eqn.primitive.name not in ("reshape", "squeeze"):
                return eqn
            atom = eqn.invars[0]
    return None


def _with_derivatives(staged: _MetricCircuit) -> Callable[[list[Any], jax.Array], jax.Array]:
    key, count = np.zeros((), jax.dtypes.canonicalize_dtype(int)), sum(staged.blocks)

    @jax.custom_jvp
    def metric(banks: list[Any], directions: jax.Array) -> jax.Array:
        (result,) = staged(key, [*banks, directions.reshape(1, -1)])
        return result.reshape(count, count)

    @metric.defjvp
    def _(primals: Any, tangents: Any) -> Any:
        return jax.jvp(functools.partial(_from_the_state, staged, key), primals, tangents)

    return metric


def _from_the_state(
    staged: _MetricCircuit, key: np.ndarray, banks: list[Any], directions: jax.Array
) -> jax.Array:
    items = (State(site=x.site) if isinstance(x, FinalState) else x for x in staged.table.items)
    table = dataclasses.replace(staged.table, items=tuple(items))
    circuit = ClosedCircuit(staged.settings, [State().size(staged.settings.device)], table)
    point, unravel = ravel_pytree({k: banks[k] for k in staged.active})

    def state(point: Vector) -> Vector:
        (pairs,) = circuit(key, list((dict(enumerate(banks)) | unravel(point)).values()))
        return jax.lax.complex(pairs[::2], pairs[1::2])

    directions = directions if directions.size else jnp.eye(len(point))
    return block_mask(staged.blocks) * by_columns(state, point, directions)
