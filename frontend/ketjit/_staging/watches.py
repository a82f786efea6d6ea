"""Refuses the derivative of a QNode's results at a point where they have none.

Whether one exists can depend on the whole circuit. `AmplitudeDamping` leaves `sqrt(1 - gamma)` of a
coherence, so at strength 1 a result has a derivative only if it does not depend on that coherence.
A `Watch` has a *witness*: a function of the QNode's arguments whose derivatives are zero exactly
where those of the results can be trusted. The watch adds zeros to the results. Their derivative
rule differentiates the witness, and only at a suspect point, so a plain call pays nothing.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jax.custom_derivatives import SymbolicZero
from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit._base.tracing_state import usual_jax
from ketjit._derivatives.exact import Exact
from ketjit._primitives import guards
from ketjit._staging.nodes import Program, Steep, Watch


class Probe(enum.IntFlag):
    """The last argument of a QNode's program. It is 0, except in the runs of a witness.

    Those step from each singular point to a regular one nearby, and compare the operator's true
    formula there with the smooth one that stands in for it.
    """

    DISPLACED = 1
    TRUE_FORMULA = 2
    MOVING = 4  # Whether the displaced numbers keep their derivatives.


_FROZEN = np.array([Probe.DISPLACED | Probe.TRUE_FORMULA, Probe.DISPLACED], np.int32)
_ALL_PROBES = np.concatenate([_FROZEN | Probe.MOVING, _FROZEN]).astype(np.int32)
_NEARBY = 1e-4

Arrays = Sequence[Any]
# The values of atoms, for the program's arguments.
Evaluate = Callable[[Arrays, Arrays], list[Any]]


def generic(shape: tuple[int, ...], seed: int = 0) -> np.ndarray:
    """Numbers of order 1 with no pattern, so that nothing cancels in a sum weighted by them."""
    return np.random.default_rng(seed).uniform(0.5, 1.5, shape)


@custom_vmap
def _in_any_element(flag: Any) -> Any:
    """Under `vmap` it stays one flag, since a batched `cond` runs both of its branches."""
    return flag


@_in_any_element.def_vmap
def _(size: int, batched: Any, flags: Any) -> tuple[Any, bool]:
    return _in_any_element(flags.any()), False


def _only_if(flag: Any, find: Callable[[], Any]) -> Any:
    """What `find` gives, or masks that are all false."""
    closed, shapes = jax.make_jaxpr(find, return_shape=True)()
    jaxpr = jaxpr_tools.silence(closed.jaxpr)
    leaves = jax.lax.cond(
        _in_any_element(flag),
        lambda: jax.core.eval_jaxpr(jaxpr, closed.consts),
        lambda: [jnp.zeros(aval.shape, bool) for aval in closed.out_avals],
    )
    return jax.tree.structure(shapes).unflatten(leaves)


def _any(masks: Arrays) -> Any:
    return functools.reduce(jnp.logical_or, map(jnp.any, masks), jnp.asarray(False))


def _weighted_sum(arrays: Arrays) -> Any:
    def weighted(k: int, x: Any) -> Any:
        # Sines of large steps are generic too, and make no constant of the array's size.
        weights = 1 + jnp.sin(1.7 * k + 12.9898 * jnp.arange(1, x.size + 1)) / 2
        parts = x.real + 0.7 * x.imag if jnp.iscomplexobj(x) else x
        return jnp.sum(weights * parts.ravel())

    return sum((weighted(k, x) for k, x in enumerate(arrays)), jnp.zeros(()))


def _gradient(fn: Callable[[Arrays], Any], args: Arrays, active: Sequence[int]) -> list[Any]:
    """In whichever mode the user's code allows."""

    def of_active(values: Arrays) -> Any:
        chosen = dict(zip(active, values))
        return [fn([chosen.get(k, x) for k, x in enumerate(args)])], None

    values = [jnp.asarray(args[k]) for k in active]
    try:
        return list(Exact().gradient(of_active, values)[0])
    except ValueError:  # JAX's own `while_loop` has no reverse mode.
        return list(Exact().jacobian(of_active, values)[0])


@dataclass(frozen=True)
class Watching:
    """The rules of one watch. `args` are always the arguments of the QNode, without the probe."""

    watch: Watch
    program: Program
    evaluate: Evaluate

    def zeros(self, args: Arrays, suspects: Arrays) -> list[Any]:
        return self._zeros(())(list(args), list(suspects))

    @property
    def _equation(self) -> core.JaxprEqn:
        return self.program.equation(self.watch)

    def _zeros(self, earlier: tuple[int, ...]) -> Callable[[Arrays, Arrays], list[Any]]:
        """`earlier` are the arguments of the first derivative, if this is for the second."""

        def zeros(args: Arrays, suspects: Arrays) -> list[Any]:
            return [jnp.zeros(var.aval.shape, var.aval.dtype) for var in self._equation.outvars]

        @usual_jax()
        def rule(primals: Any, tangents: Any) -> Any:
            moving = {
                k: t
                for k, t in enumerate(tangents[0])
                if type(t) is not SymbolicZero and jaxpr_tools.is_inexact(jax.typeof(t))
            }
            changes = self._refusals(earlier, moving, *primals)
            if not earlier:
                later, total = (
                    self._zeros(tuple(moving))(*primals),
                    _weighted_sum([*moving.values()]),
                )
                changes = [change + zero * total for change, zero in zip(changes, later)]
            values = zeros(*primals)
            return values, [change.astype(x.dtype) for change, x in zip(changes, values)]

        function = jax.custom_jvp(zeros)
        function.defjvp(rule, symbolic_zeros=True)
        return function

    def _refusals(
        self, earlier: tuple[int, ...], moving: dict[int, Any], args: Arrays, suspects: Arrays
    ) -> list[Any]:
        """Tangents of zero, which raise if a sensitive argument moves an exposed result."""
        shapes = [var.aval.shape for var in self._equation.outvars]
        if not moving or not self._can_matter([*earlier, *moving], second=bool(earlier)):
            return list(map(jnp.zeros, shapes))
        args = jax.lax.stop_gradient(args)
        sensitive, exposed = _only_if(
            _any(suspects), lambda: self._masks(args, earlier, list(moving))
        )
        total = _weighted_sum([jnp.where(m, t, 0) for m, t in zip(sensitive, moving.values())])
        is_singular = _any(sensitive) & _any(exposed)
        for message, suspect in zip(self.watch.messages, suspects):
            total = guards.refuse_change(total, is_singular & suspect, message)
        spread = jax.linear_transpose(_weighted_sum, [jnp.zeros(shape) for shape in shapes])
        (weights,) = spread(jnp.ones(()))
        return [jnp.where(m & is_singular, w * total, 0) for m, w in zip(exposed, weights)]

    @property
    def _causes(self) -> Arrays:
        return self._equation.invars[len(self._equation.outvars) + len(self.watch.messages) :]

    def _moves_a_cause(self, active: Sequence[int]) -> bool:
        variables = {self.program.jaxpr.invars[k] for k in active}
        jaxpr_tools.spread_activity(self.program.jaxpr.eqns, variables)
        moved = (isinstance(atom, core.Var) and atom in variables for atom in self._causes)
        return self.watch.any_cause or any(moved)

    def _can_matter(self, active: Sequence[int], second: bool) -> bool:
        return (second and not self.watch.probed) or self._moves_a_cause(active)

    def _stationary(self, args: Arrays, active: Sequence[int]) -> list[Any]:
        """The arguments that may move a steep cause with no slope, as t moves cos(t) ** 2 at 0."""
        if self.watch.any_cause or not self.watch.steep:
            return [jnp.full(jnp.shape(args[k]), bool(self.watch.steep)) for k in active]

        def causes(args: Arrays) -> Any:
            return _weighted_sum(self.evaluate([*args, np.int32(0)], self._causes))

        nearby = [
            x * (1 + _NEARBY) + _NEARBY * generic(jnp.shape(x)) if k in active else x
            for k, x in enumerate(args)
        ]
        pairs = zip(_gradient(causes, args, active), _gradient(causes, nearby, active))
        if self.watch.steep is Steep.IN_A_BODY:
            return [(here != 0) | (near != 0) for here, near in pairs]
        return [abs(here) < abs(near) / 2 for here, near in pairs]

    def _run(self, args: Arrays, probes: Any) -> list[Any]:
        atoms = self._equation.invars[: len(self._equation.outvars)]
        return jax.vmap(lambda probe: self.evaluate([*args, probe], atoms))(jnp.asarray(probes))

    def _witness(self, args: Arrays) -> Any:
        if not self.watch.probed:
            return _weighted_sum(self._run(args, np.zeros(1, np.int32)))
        return _weighted_sum([x[0] - x[1] - x[2] + x[3] for x in self._run(args, _ALL_PROBES)])

    def _masks(self, args: Arrays, earlier: Sequence[int], active: Sequence[int]) -> Any:
        """The arguments that move the witness, and the results for which that matters."""
        tolerance = self.watch.tolerance

        def slope(args: Arrays) -> Any:
            return _weighted_sum(_gradient(self._witness, args, earlier))

        def sensitive() -> list[Any]:
            found = _gradient(slope if earlier else self._witness, args, active)
            if self.watch.probed:
                return [abs(x) > tolerance for x in found]
            # Noise shows down to rounding, however it is scaled. An angle may only be near zero.
            floors = [tolerance ** (2 if self._moves_a_cause([k]) else 1) for k in active]
            return [abs(x) > floor for x, floor in zip(found, floors)]

        if not self.watch.probed:
            return sensitive(), [jnp.ones(var.aval.shape, bool) for var in self._equation.outvars]
        exposed = [abs(x[0] - x[1]) > tolerance for x in self._run(args, _FROZEN)]
        hidden = _only_if(_any(exposed), lambda: self._stationary(args, active))
        if earlier:  # A result may differ nowhere but in its slope.
            found, exposed = sensitive(), [mask | ~_any(exposed) for mask in exposed]
        else:
            found = _only_if(_any(exposed), sensitive)
        return list(map(jnp.logical_or, found, hidden)), exposed
