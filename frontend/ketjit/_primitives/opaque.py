"""The one primitive behind every QNode and every loop of unknown length, with its rules.

It applies an opaque function, or one of its derivatives. The operands are the function's arguments,
then the arrays of each direction, then the cotangents. The JVP rule adds a direction. Transposition
swaps which slot is open, since higher derivatives are symmetric.
"""

from __future__ import annotations

import abc
import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from ketjit._base.jaxpr_tools import is_inexact
from ketjit._base.tracing_state import usual_jax
from ketjit._compat import jax_internals
from ketjit._primitives.meshes import replicated

Slots = dict[int, Any]  # Arrays, by the position of an argument or of a result.


@dataclass(frozen=True)
class Request:
    """Which operands there are, and which outputs are wanted: results first, then gradients."""

    arguments: int
    directions: tuple[tuple[int, ...], ...]
    cotangents: tuple[int, ...]
    results: tuple[int, ...]
    gradients: tuple[int, ...]
    avals: tuple[Any, ...]
    keep: bool = False  # Whether a pull through the same run follows.

    @property
    def order(self) -> int:
        return len(self.directions) + bool(self.cotangents)

    def split(self, operands: Sequence[Any]) -> tuple[list[Any], list[Slots], Slots]:
        rest = iter(operands[self.arguments :])
        slots = [{k: next(rest) for k in keys} for keys in (*self.directions, self.cotangents)]
        return list(operands[: self.arguments]), slots[:-1], slots[-1]

    def split_outputs(self, outputs: Sequence[Any]) -> tuple[Slots, Slots]:
        count = len(self.results)
        return dict(zip(self.results, outputs)), dict(zip(self.gradients, outputs[count:]))


class Opaque(abc.ABC):
    """A function of flat lists that knows its own derivatives."""

    effects: frozenset[Any] = frozenset()  # Of the plain call. Derivatives repeat none.

    def __init_subclass__(cls) -> None:
        jax_internals.cache_weakly(cls)

    @property
    def needs_cpu(self) -> bool:
        """Whether it calls the runtime."""
        return False

    @property
    def single_precision(self) -> bool:
        """Whether its results are coarser than their types tell."""
        return False

    def jaxprs(self) -> Iterable[core.Jaxpr]:
        """The classical code that it hides from JAX."""
        return ()

    @abc.abstractmethod
    def evaluate(self, request: Request, operands: Sequence[Any]) -> Sequence[Any]:
        """JAX code for the outputs, which is lowered and never transformed."""

    @abc.abstractmethod
    def silenced(self) -> Opaque:
        """The same function without its effects."""

    @abc.abstractmethod
    def check(self, order: int) -> None:
        """Raises an error unless derivatives of this order exist."""

    def lower(self, request: Request, ctx: Any, operands: Sequence[Any]) -> Any:
        return mlir.lower_fun(lambda *values: list(self.evaluate(request, values)))(ctx, *operands)

    def linearize(
        self, args: Sequence[Any], avals: Slots, wrt: Sequence[int]
    ) -> tuple[Slots, Any, Callable[[Any, Slots], Slots]]:
        """The results, the residuals, and a linear function of residuals and tangents."""
        return apply(self, args, results=avals)[0], args, functools.partial(self.push, avals)

    def push(self, avals: Slots, args: Sequence[Any], tangents: Slots) -> Slots:
        return apply(self, args, [tangents], results=inexact(avals))[0]

    def batch(self, request: Request, operands: Sequence[Any], mapped: Sequence[bool]) -> list[Any]:
        """The outputs, stacked, for operands of which the mapped ones are stacked."""

        def one(rows: list[Any]) -> Any:
            chosen = iter(rows)
            given = [next(chosen) if flag else x for x, flag in zip(operands, mapped)]
            return opaque_p.bind(*given, fn=self, request=request)

        return list(jax.lax.map(one, [x for x, flag in zip(operands, mapped) if flag]))


opaque_p = core.Primitive("ketjit")
opaque_p.multiple_results = True


def inexact(avals: Slots) -> Slots:
    return {k: aval for k, aval in avals.items() if is_inexact(aval)}


def apply(
    fn: Opaque,
    args: Sequence[Any],
    directions: Sequence[Slots] = (),
    cotangents: Slots | None = None,
    *,
    results: Slots | None = None,
    gradients: Slots | None = None,
    keep: bool = False,
) -> tuple[Slots, Slots]:
    """Binds the primitive. `results` and `gradients` give the type of each wanted output."""
    cotangents, results, gradients = cotangents or {}, results or {}, gradients or {}
    request = Request(
        len(args),
        tuple(map(tuple, directions)),
        tuple(cotangents),
        tuple(results),
        tuple(gradients),
        (*results.values(), *gradients.values()),
        keep,
    )
    if request.order:
        fn.check(request.order)
        if not request.avals:
            return {}, {}
    operands = [*args, *(x for slots in (*directions, cotangents) for x in slots.values())]
    return request.split_outputs(opaque_p.bind(*operands, fn=fn, request=request))


@opaque_p.def_impl
def _run_eagerly(*operands: Any, fn: Opaque, request: Request) -> Any:
    with jax.disable_jit(False):
        return jax.jit(functools.partial(opaque_p.bind, fn=fn, request=request))(*operands)


@opaque_p.def_effectful_abstract_eval
def _abstract_eval(*operands: Any, fn: Opaque, request: Request) -> tuple[Any, Any]:
    return list(request.avals), frozenset() if request.order else fn.effects


@usual_jax()
def _lower(ctx: Any, *operands: Any, fn: Opaque, request: Request) -> Any:
    return fn.lower(request, ctx, operands)


def _nonzero(items: Iterable[tuple[int, Any]]) -> Slots:
    return {k: x for k, x in items if type(x) is not ad.Zero and is_inexact(jax.typeof(x))}


@usual_jax()
def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, fn: Opaque, request: Request) -> Any:
    args, directions, cotangents = request.split(primals)
    args_dot, directions_dot, cotangents_dot = request.split(tangents)
    results, gradients = request.split_outputs(request.avals)
    results = inexact(results)
    terms: list[tuple[Slots, Slots]] = []

    def add(directions: list[Slots]) -> None:
        # Two calls, so that the one whose outputs nobody reads costs nothing.
        if results or not cotangents:
            terms.append(apply(fn, args, directions, results=results))
        if gradients:
            terms.append(apply(fn, args, directions, cotangents, gradients=gradients))

    if new := _nonzero(enumerate(args_dot)):
        add([*directions, new])
    for k, slots in enumerate(directions_dot):
        if new := _nonzero(slots.items()):
            add([*directions[:k], new, *directions[k + 1 :]])
    if new := _nonzero(cotangents_dot.items()):
        terms.append(apply(fn, args, directions, new, gradients=gradients))

    places = [(0, k) for k in request.results] + [(1, k) for k in request.gradients]
    parts = ([term[side][k] for term in terms if k in term[side]] for side, k in places)
    return opaque_p.bind(*primals, fn=fn, request=request), [
        functools.reduce(jnp.add, part) if part else ad.Zero(aval.to_tangent_aval())
        for part, aval in zip(parts, request.avals)
    ]


@usual_jax()
def _linearize(
    nonzero: Sequence[bool], *args: Any, fn: Opaque, request: Request
) -> jax_internals.Linearization | None:
    """Lets a value and its gradient share a forward pass, which a JVP rule cannot arrange."""
    avals, _ = request.split_outputs(request.avals)
    wrt = [k for k, flag in enumerate(nonzero) if flag and is_inexact(jax.typeof(args[k]))]
    if request.order or request.keep or not wrt or not inexact(avals):
        return None
    fn.check(1)
    results, residuals, linear = fn.linearize(args, avals, wrt)

    @usual_jax()
    def tangents_out(residuals: Any, *tangents: Any) -> list[Any]:
        found = linear(residuals, {k: tangents[k] for k in wrt})
        return [found.get(k, ad.Zero(aval.to_tangent_aval())) for k, aval in avals.items()]

    moving = list(map(is_inexact, request.avals))
    return jax_internals.Linearization(list(results.values()), moving, residuals, tangents_out)


@usual_jax()
def _transpose(outputs: Sequence[Any], *operands: Any, fn: Opaque, request: Request) -> list[Any]:
    args, directions, cotangents = request.split(operands)
    on_results, on_gradients = (_nonzero(s.items()) for s in request.split_outputs(outputs))

    def open_in(slots: Slots) -> Slots:
        return {k: x.aval for k, x in slots.items() if ad.is_undefined_primal(x)}

    found: list[Slots] = [{} for _ in (*directions, cotangents)]
    if on_gradients and open_in(cotangents):
        found[-1], _ = apply(fn, args, [*directions, on_gradients], results=open_in(cotangents))
    for k, direction in enumerate(directions):
        if wanted := open_in(direction):
            others = directions[:k] + directions[k + 1 :]
            if on_results:
                _, found[k] = apply(fn, args, others, on_results, gradients=wanted)
            elif on_gradients:
                _, found[k] = apply(fn, args, [*others, on_gradients], cotangents, gradients=wanted)
    slots = zip(found, (*directions, cotangents))
    return [None] * len(args) + [values.get(k) for values, keys in slots for k in keys]


@usual_jax()
def _batch(operands: Sequence[Any], axes: Sequence[Any], *, fn: Opaque, request: Request) -> Any:
    operands = list(map(replicated, operands))
    moved = [x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(operands, axes)]
    return fn.batch(request, moved, [axis is not None for axis in axes]), [0] * len(request.avals)


def with_avals(request: Request, avals: Iterable[Any]) -> Request:
    return dataclasses.replace(request, avals=tuple(avals))


mlir.register_lowering(opaque_p, _lower)
ad.primitive_jvps[opaque_p] = _jvp
ad.primitive_transposes[opaque_p] = _transpose
jax_internals.define_linearization(opaque_p, _linearize)
batching.primitive_batchers[opaque_p] = _batch
