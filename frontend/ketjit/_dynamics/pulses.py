"""`qml.pulse`: a loop over the pieces of the time, with one evolution of the state for each."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core
from pennylane.pulse import HardwareHamiltonian, ParametrizedEvolution

from ketjit._base import jaxpr_tools
from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import is_inexact, is_traced
from ketjit._capture.builder import Builder, Marker, as_array
from ketjit._capture.queue import Queue
from ketjit._capture.target import CaptureTarget
from ketjit._control_flow.loops import for_loop
from ketjit._dynamics import landmarks, pieces
from ketjit._dynamics.evolutions import can_evolve, is_small_part
from ketjit._dynamics.hamiltonians import Hamiltonian, Numbers, required_real, stack
from ketjit._operators import equal_wires
from ketjit._operators.operators import Modifiers, add_all, add_other, decompose, gate
from ketjit._primitives import guards
from ketjit._staging.watches import generic
from ketjit_mlir.gates import PULSE

_TOLERANCE = 1.4e-8  # That of PennyLane's solver.
# With complex weights, H may not be Hermitian. Only a matrix can apply that.
_MOST_WIRES_FOR_ANY_WEIGHT = 7
# The derivatives of these cannot be followed forwards in time, but PennyLane's solver has its own.
_OPAQUE = {"custom_vjp_call", "pure_callback", "ffi_call"}


@dataclass(frozen=True)
class _Weights:
    """Those of the operators of a pulse, as a function of the time."""

    jaxpr: core.Jaxpr
    parameters: list[Numbers]  # With all that the user's functions close over.
    rounding: float

    @staticmethod
    def of(op: ParametrizedEvolution) -> _Weights:
        functions, given = op.H.coeffs_parametrized, op.data
        rounding: list[float] = []
        if isinstance(op.H, HardwareHamiltonian):
            given = op.H.reorder_fn(given, functions)

        def at(time: jax.Array) -> list[jax.Array]:
            values = [as_array(function(p, time)) for function, p in zip(functions, given)]
            rounding.extend(float(jnp.finfo(x.dtype).eps) for x in values if is_inexact(x))
            weights = [as_array(x).reshape(()) for x in (*op.H.coeffs_fixed, *values)]
            return [jnp.asarray(stack(weights)) * jnp.ones((), time.dtype)]

        time = jax.core.ShapedArray((), jax.dtypes.canonicalize_dtype(float))
        jaxpr, parameters = jaxpr_tools.trace(at, [time])
        return _Weights(jaxpr, parameters, max([float(jnp.finfo(time.dtype).eps), *rounding]))

    def __call__(self, time: jax.Array) -> jax.Array:
        return jaxpr_tools.call(self.jaxpr, *self.parameters, time)[0]

    @property
    def are_complex(self) -> bool:
        return bool(self.jaxpr.outvars[0].aval.dtype.kind == "c")

    @property
    def are_opaque(self) -> bool:
        return any(eqn.primitive.name in _OPAQUE for eqn in jaxpr_tools.equations(self.jaxpr))

    @property
    def are_constant(self) -> bool:
        time = self.jaxpr.invars[-1]
        return not any(atom is time for eqn in self.jaxpr.eqns for atom in eqn.invars)

    @property
    def _fixed(self) -> list[Numbers]:
        return [jax.lax.stop_gradient(x) if is_traced(x) else x for x in self.parameters]

    def landmark(self, time: jax.Array) -> jax.Array:
        return landmarks.landmark(jaxpr_tools.silence(self.jaxpr), *self._fixed, time)

    def with_slopes(self, time: jax.Array) -> jax.Array:
        """The weights, and how they change with the parameters, all without a derivative.

        A pulse that is 0 everywhere has a derivative that is not, and its pieces must fit that too.
        The slopes are taken beside 0, where those of second order show.
        """
        fixed = self._fixed
        moving = [k for k, x in enumerate(fixed) if is_traced(x) and is_inexact(x)]

        def moved(values: list[jax.Array]) -> jax.Array:
            given = dict(enumerate(fixed)) | dict(zip(moving, values))
            return jaxpr_tools.call(self.jaxpr, *given.values(), time)[0]

        points, directions = [], []
        for k in moving:
            x = fixed[k]
            direction = generic(x.shape, k).astype(x.dtype)
            points.append(jnp.where(x == 0, direction / 1024, x))
            directions.append(direction * (abs(x) + 1).astype(x.dtype))
        slopes = jax.jvp(moved, [points], [directions])[1]
        weights = jaxpr_tools.call(self.jaxpr, *fixed, time)[0]
        return jnp.concatenate([weights, jnp.where(jnp.isfinite(slopes), slopes, 0)])


@add_other.register(ParametrizedEvolution)
def _pulse(op: ParametrizedEvolution, builder: Builder, mods: Modifiers) -> None:
    if not op.has_matrix or not can_evolve(op, builder):
        return decompose(op, builder, mods)
    if is_small_part(op, builder) and not builder.target.shots:
        return decompose(op, builder, mods)
    same = equal_wires.twins(op.wires)
    hamiltonian = Hamiltonian.of([equal_wires.joined(x, same) for x in op.H.ops], builder)
    weights = _Weights.of(op)
    if hamiltonian is None or not hamiltonian.wires or not hamiltonian.words or weights.are_opaque:
        return decompose(op, builder, mods)
    is_complex = weights.are_complex or jnp.iscomplexobj(hamiltonian.entry_values)
    if is_complex and len(op.wires) <= _MOST_WIRES_FOR_ANY_WEIGHT:
        return decompose(op, builder, mods)
    start, end = _window(op, builder)
    if weights.are_constant:
        coefficients = hamiltonian.coefficients((end - start) * weights(start))
        coefficients = required_real(coefficients, op.name, builder.site)
        return hamiltonian.add_evolution(coefficients, builder, mods)

    site = builder.site

    def add_piece(left: jax.Array, right: jax.Array, builder: Builder, mods: Modifiers) -> None:
        values = jax.vmap(weights)(left + (right - left) * pieces.NODES)
        coefficients = hamiltonian.coefficients(((right - left) * pieces.FIT @ values).T)
        place, builder.site = builder.real(required_real(coefficients.T, op.name, site)), site
        gate(builder, mods, PULSE.name, hamiltonian.wires, (place,), words=hamiltonian.words)

    if builder.target.options.watcher:  # It counts a pulse once, and simulates nothing.
        return add_piece(start, end, builder, mods)
    count, edges = _cut(op, weights, hamiltonian, (start, end), site)

    @for_loop(0, count, 1)
    def loop(k: jax.Array) -> None:
        # Only the ends move with the window. A jump of a function stays where it is.
        left = jnp.where(k == 0, start, edges[k])
        right = jnp.where(k == count - 1, end, edges[k + 1])
        Marker(op.name, op.wires, lambda inner: add_piece(left, right, inner, Modifiers()))

    with Queue(builder.target) as queue, _without_transforms(builder.target):
        loop()
    add_all([entry.op for entry in queue.operators()], builder, mods)


def _window(op: ParametrizedEvolution, builder: Builder) -> tuple[jax.Array, jax.Array]:
    times = as_array(op.t)
    start, end = times[0], times[-1]
    if op.hyperparameters["return_intermediate"]:
        own = builder.row(times, 0)
        start, end = (own, end) if op.hyperparameters["complementary"] else (start, own)
    start, end = jnp.asarray(start, float), jnp.asarray(end, float)
    message = located(f"the times of {op.name} must not decrease.", builder.site)
    return start, guards.refuse(end, end < start, message)


def _cut(
    op: ParametrizedEvolution,
    weights: _Weights,
    hamiltonian: Hamiltonian,
    window: tuple[jax.Array, jax.Array],
    site: str,
) -> tuple[jax.Array, jax.Array]:
    """The number of pieces, and their edges."""
    asked = [op.odeint_kwargs.get(name, _TOLERANCE) for name in ("atol", "rtol")]
    tolerance = max(min([_TOLERANCE, *filter(None, asked)]), 64 * weights.rounding)
    sizes, start, end = jax.lax.stop_gradient((hamiltonian.sizes(len(op.H.ops)), *window))
    longest = op.odeint_kwargs.get("hmax", np.inf)
    cutter = pieces.Cutter(
        weights.with_slopes,
        weights.landmark,
        sizes,
        start,
        end,
        longest,
        tolerance,
        weights.rounding,
    )
    count, edges, is_complete = cutter.cut()
    message = (
        f"{op.name} is too long, or its functions too rough: they need more than "
        f"{pieces.MOST_PIECES:,} pieces of polynomials. Split its time among several evolutions."
    )
    return guards.refuse(count, ~is_complete, located(message, site)), edges


@contextlib.contextmanager
def _without_transforms(target: CaptureTarget) -> Iterator[None]:
    """The QNode's transforms have seen the pulse, and must not act again on each of its pieces."""
    usual, target.rewrite_body = target.rewrite_body, lambda entries, builder: entries
    try:
        yield
    finally:
        target.rewrite_body = usual
