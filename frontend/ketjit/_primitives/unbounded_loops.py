"""Classical loops that can be differentiated in both modes, whatever their length."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit._base.errors import DifferentiableCompileError, located
from ketjit._compat import jax_internals
from ketjit._primitives import random_keys
from ketjit._primitives.opaque import Opaque, Request, Slots, apply
from ketjit._primitives.rows import batch_rows

# Halving a gap takes one checkpoint, so these serve any loop whose steps an int64 can count.
_CHECKPOINTS = 64

Body = Callable[..., Sequence[Any]]


def repeat(
    condition: Callable[..., Any], body: Body, carry: Sequence[Any], trips: int | None
) -> Any:
    """Runs `carry = body(*carry)` while the condition holds: `trips` times, if that is known."""
    avals = [jax.typeof(x) for x in carry]
    step, step_consts = jaxpr_tools.trace(
        lambda *c: [*map(jax_internals.vary_like, body(*c), avals)], avals
    )
    if random_keys.DRAW in step.effects:

        def keyed(key: Any, *carry: Any) -> list[Any]:
            return [
                random_keys.derive(key, len(step.eqns)),
                *random_keys.call_with_key(step, key, [*step_consts, *carry]),
            ]

        carry = [random_keys.draw_for(step), *carry]
        return _repeat(
            lambda _, *c: condition(*c),
            jaxpr_tools.trace(keyed, [jax.typeof(x) for x in carry]),
            carry,
            trips,
        )[1:]
    return _repeat(condition, (step, step_consts), carry, trips)


def _repeat(
    condition: Any, body: tuple[core.Jaxpr, list[Any]], carry: Any, trips: int | None
) -> Any:
    step, step_consts = body
    if trips is not None:
        return lax.scan(
            lambda c, _: (jaxpr_tools.call(step, *step_consts, *c), None), list(carry), None, trips
        )[0]
    avals = [jax.typeof(x) for x in carry]
    test, test_consts = jaxpr_tools.trace(lambda *carry: [condition(*carry)], avals)
    args = [*test_consts, *step_consts, *carry]
    return list(apply(_While(test, step), args, results=dict(enumerate(avals)))[0].values())


def jvp_along(fn: Any, directions: Sequence[Slots], output: int = 1) -> Callable[..., Any]:
    """The derivative of a function of flat arguments along each of the directions in turn.

    With `output` 0 it is the function's value, computed beside that derivative.
    """

    def along(fn: Callable[..., Any], direction: Slots) -> Callable[..., Any]:
        def derivative(*args: Any) -> Any:
            chosen = {k: args[k] for k in direction}
            return jax.jvp(restrict(fn, args), (chosen,), (direction,))[output]

        return derivative

    return functools.reduce(along, directions, fn)


def restrict(fn: Callable[..., Any], args: Sequence[Any]) -> Callable[[Slots], Any]:
    """The function of only some of its arguments, by their positions."""
    return lambda chosen: fn(*(chosen.get(k, x) for k, x in enumerate(args)))


@dataclass(frozen=True, eq=False, repr=False)
class _While(Opaque):
    """Its arguments are the constants of the test, those of the step, and the carry."""

    test: core.Jaxpr
    step: core.Jaxpr

    def __repr__(self) -> str:
        return f"while {self.test} do {self.step}"

    @property
    def effects(self) -> frozenset[Any]:  # type: ignore[override]
        return frozenset(self.test.effects | self.step.effects)

    def jaxprs(self) -> list[core.Jaxpr]:
        return [self.test, self.step]

    def silenced(self) -> _While:
        return _While(jaxpr_tools.silence(self.test), jaxpr_tools.silence(self.step))

    def check(self, order: int) -> None:
        if self.effects and not all(
            isinstance(e, jax_internals.NamedAxisEffect) for e in self.silenced().effects
        ):
            raise DifferentiableCompileError(
                located(
                    "the derivative of a loop of unknown length runs its steps again, but this one "
                    "cannot be repeated: it has an io_callback, or takes shots in its condition or "
                    "under a JAX transform. Carry the shots' result from the body to the condition."
                )
            )

    def batch(self, request: Request, operands: Sequence[Any], mapped: Sequence[bool]) -> list[Any]:
        return batch_rows(self, request, operands, mapped)

    def evaluate(self, request: Request, operands: Sequence[Any]) -> Sequence[Any]:
        args, directions, cotangents = request.split(operands)
        loop = self.silenced() if request.order else self

        def outputs(*args: Any) -> list[Any]:
            if cotangents:
                return loop._pull(args, cotangents, request.gradients)
            final = loop._run(args)
            return [final[k] for k in request.results]

        return jvp_along(outputs, directions)(*args)

    def _run(self, args: Sequence[Any]) -> list[Any]:
        first, start = len(args) - len(self.step.invars), len(args) - len(self.step.outvars)
        return lax.while_loop(
            lambda carry: jaxpr_tools.call(self.test, *args[:first], *carry)[0],
            lambda carry: jaxpr_tools.call(self.step, *args[first:start], *carry),
            list(args[start:]),
        )

    def _pull(self, args: Sequence[Any], cotangents: Slots, wrt: Sequence[int]) -> list[Any]:
        """Counts the steps, then walks back over a stack of checkpoints."""
        first, start = len(args) - len(self.step.invars), len(args) - len(self.step.outvars)
        flags = jaxpr_tools.active_carry(self.step, [k in wrt for k in range(first, len(args))])
        active = [first + k for k, flag in enumerate(flags) if flag]
        moving = [k for k in active if k >= start]

        def carried(*args: Any) -> list[Any]:
            after = jaxpr_tools.call(self.step, *args[first:])
            return [after[k - start] for k in moving]

        def pull_one(*values: Any) -> list[Any]:
            point = values[: len(args)]
            _, pullback = jax.vjp(restrict(carried, point), {k: point[k] for k in active})
            return list(map(pullback(list(values[len(args) :]))[0].get, active))

        avals = [jax.typeof(x) for x in (*args, *(args[k] for k in moving))]
        whole, consts = jaxpr_tools.trace(pull_one, avals)
        back, reads = jax_internals.dce_jaxpr(whole, True)
        _, tests = jax_internals.dce_jaxpr(self.test, True)
        counter = _Part.of(self.step, args[first:], tests[first:])
        count, _ = lax.while_loop(
            lambda c: jaxpr_tools.call(self.test, *args[:first], *counter.whole_carry(c[1]))[0],
            lambda c: (c[0] + 1, counter.advance(c[1])),
            (0, counter.initial),
        )
        part = _Part.of(self.step, args[first:], reads[len(consts) :][start : len(args)])

        def step_back(state: Any) -> Any:
            target, checkpoints, sums = state

            def push(checkpoints: Any) -> Any:
                top, places, stack = checkpoints
                distance = target - places[top]
                gap = jnp.where(distance < _CHECKPOINTS - top, 1, (distance + 1) // 2)
                carry = lax.fori_loop(0, gap, lambda _, c: part.advance(c), [s[top] for s in stack])
                stack = [s.at[top + 1].set(x) for s, x in zip(stack, carry)]
                return top + 1, places.at[top + 1].set(places[top] + gap), stack

            top, places, stack = lax.while_loop(lambda c: c[1][c[0]] < target, push, checkpoints)
            point = [*args[:start], *part.whole_carry([s[top] for s in stack])]
            given = [*consts, *point, *(sums[k] for k in moving)]
            found = jaxpr_tools.call(back, *itertools.compress(given, reads))
            sums = {k: x if k >= start else sums[k] + x for k, x in zip(active, found)}
            return target - 1, (top - 1, places, stack), sums

        stack = [jnp.broadcast_to(x, (_CHECKPOINTS, *x.shape)) for x in part.initial]
        checkpoints = 0, jnp.zeros(_CHECKPOINTS, count.dtype), stack
        sums = {k: cotangents.get(k - start, jnp.zeros_like(args[k])) for k in active}
        *_, sums = lax.while_loop(lambda s: s[0] >= 0, step_back, (count - 1, checkpoints, sums))
        return [sums.get(k, jnp.zeros_like(args[k])) for k in wrt]


@dataclass(frozen=True)
class _Part:
    """A loop that keeps up only some of its carry. A running sum, say, needs no checkpoints."""

    step: core.Jaxpr
    consts: Sequence[Any]
    carry: Sequence[Any]
    kept: Sequence[bool]

    @classmethod
    def of(cls, step: core.Jaxpr, args: Sequence[Any], wanted: Sequence[bool]) -> _Part:
        """It keeps the wanted carries, and those on which they depend."""
        start, kept = len(args) - len(wanted), list(wanted)
        while True:
            pruned, reads = jax_internals.dce_jaxpr(step, kept, [*[True] * start, *kept])
            if list(reads[start:]) == kept:
                return cls(pruned, args[:start], args[start:], kept)
            kept = list(reads[start:])

    @property
    def initial(self) -> list[Any]:
        return list(itertools.compress(self.carry, self.kept))

    def advance(self, values: Sequence[Any]) -> list[Any]:
        return jaxpr_tools.call(self.step, *self.consts, *values)

    def whole_carry(self, values: Sequence[Any]) -> list[Any]:
        """The others have their first values."""
        rest = iter(values)
        return [next(rest) if flag else x for x, flag in zip(self.carry, self.kept)]
