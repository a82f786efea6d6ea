"""QNodes under `shard_map`, whose types say over which axes of the mesh a value varies.

Inside a circuit, those types would put a collective wherever a shared value meets a varying one,
and shards that walk different branches would never meet there. So a QNode is traced and run
without them, as one opaque function whose arguments and results all vary alike.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit._compat import jax_internals
from ketjit._primitives import random_keys
from ketjit._primitives.meshes import is_divided, replicated
from ketjit._primitives.opaque import Opaque, Request, Slots, apply, inexact, with_avals
from ketjit._primitives.unbounded_loops import jvp_along, restrict

Flat = Callable[..., Sequence[Any]]


def call_without_mesh_types(fn: Callable[[Any], Any], tree: Any) -> Any:
    """Calls `fn` on a pytree whose arrays' types name no axis of a mesh, manual or explicit."""
    if jax.device_count() == 1 and not jax_internals.varying_is_checked():
        return fn(tree)
    # An operator stays whole, since a copy of it would be queued.
    leaves, structure = jax.tree.flatten(tree, is_leaf=lambda x: hasattr(x, "wires"))
    arrays = {k: leaf for k, leaf in enumerate(leaves) if isinstance(leaf, jax.Array)}
    typed = [k for k, x in arrays.items() if is_divided(x) or jax_internals.varying_axes([x])]

    def with_values(*values: Any) -> Any:
        if not typed:
            return fn(tree)
        given = dict(zip(typed, values))
        return fn(structure.unflatten(given.get(k, leaf) for k, leaf in enumerate(leaves)))

    return call_per_shard(with_values, *(replicated(arrays[k]) for k in typed))


def call_per_shard(fn: Callable[..., Any], *args: Any) -> Any:
    """Calls a function of arrays, which returns a pytree of them, without varying types."""
    if not jax_internals.varying_is_checked():
        return fn(*args)
    trees = []

    def flat(*values: Any) -> list[Any]:
        leaves, tree = jax.tree.flatten(fn(*values))
        trees.append(tree)
        return leaves

    jaxpr, consts = _trace(flat, args)
    args = (*consts, *args)
    if random_keys.DRAW in jaxpr.effects:
        drawing, args = jaxpr, (random_keys.draw_for(jaxpr), *args)
        jaxpr, consts = _trace(
            lambda key, *args: random_keys.call_with_key(drawing, key, args), args
        )
        args = (*consts, *args)
    named = {
        effect.name for effect in jaxpr.effects if isinstance(effect, jax_internals.NamedAxisEffect)
    }
    axes = jax_internals.varying_axes(args) | (
        named & {*jax.sharding.get_abstract_mesh().manual_axes}
    )
    return trees[0].unflatten(_PerShard(jaxpr, axes)(args))


def differs_between_shards(test: Callable[..., Any], carry: Sequence[Any]) -> bool:
    """Whether a loop's condition varies, so that its shards could not meet in its body either."""
    if not jax_internals.varying_is_checked():
        return False
    jaxpr, _ = jaxpr_tools.trace(lambda *values: [test(*values)], list(map(jax.typeof, carry)))
    return bool(jaxpr.outvars[0].aval.mat.varying)


def _trace(fn: Flat, args: Sequence[Any]) -> tuple[core.Jaxpr, list[Any]]:
    with jax_internals.unchecked_varying():
        return jaxpr_tools.trace(fn, [jax_internals.with_varying(jax.typeof(x), ()) for x in args])


@dataclass(frozen=True, eq=False, repr=False)
class _PerShard(Opaque):
    jaxpr: core.Jaxpr
    axes: frozenset[Any]

    def __repr__(self) -> str:
        return f"per shard {self.jaxpr}"

    def __call__(self, args: Sequence[Any]) -> list[Any]:
        return list(apply(self, list(map(self._vary, args)), results=self._avals())[0].values())

    def _vary(self, value: Any) -> Any:
        """Transposed, this is the sum over the shards that a shared argument's gradient needs."""
        return jax_internals.vary(value, self.axes)

    def _avals(self) -> Slots:
        return {
            k: jax_internals.with_varying(v.aval, self.axes)
            for k, v in enumerate(self.jaxpr.outvars)
        }

    @property
    def effects(self) -> frozenset[Any]:  # type: ignore[override]
        return frozenset(self.jaxpr.effects)

    def jaxprs(self) -> list[core.Jaxpr]:
        return [self.jaxpr]

    def silenced(self) -> _PerShard:
        return _PerShard(jaxpr_tools.silence(self.jaxpr), self.axes)

    def check(self, order: int) -> None:
        """The circuits inside check for themselves, when they are differentiated."""

    def lower(self, request: Request, ctx: Any, operands: Sequence[Any]) -> Any:
        plain = ctx.replace(
            avals_in=[jax_internals.with_varying(aval, ()) for aval in ctx.avals_in]
        )
        with jax_internals.unchecked_varying():
            return super().lower(request, plain, operands)

    def evaluate(self, request: Request, operands: Sequence[Any]) -> Sequence[Any]:
        args, directions, cotangents = request.split(operands)
        jaxpr = jaxpr_tools.silence(self.jaxpr) if request.order else self.jaxpr

        def select(places: Sequence[int], *args: Any) -> list[Any]:
            outputs = jaxpr_tools.call(jaxpr, *args)
            return [outputs[k] for k in places]

        def pull(*args: Any) -> list[Any]:
            fn = restrict(functools.partial(select, request.cotangents), args)
            _, pullback = jax.vjp(fn, {k: args[k] for k in request.gradients})
            (found,) = pullback(list(cotangents.values()))
            return [found[k] for k in request.gradients]

        return jvp_along(
            pull if cotangents else functools.partial(select, request.results), directions
        )(*args)

    def linearize(
        self, args: Sequence[Any], avals: Slots, wrt: Sequence[int]
    ) -> tuple[Slots, Any, Callable[[Any, Slots], Slots]]:
        """Splits the function as JAX would, so that the circuits share their forward passes."""
        moving, trees = list(inexact(avals)), []

        def split_outputs(*args: Any) -> Any:
            outputs = jaxpr_tools.call(self.jaxpr, *args)
            return [outputs[k] for k in moving], [outputs[k] for k in avals]

        def forward(*args: Any) -> list[Any]:
            chosen = {k: args[k] for k in wrt}
            _, linear, outputs = jax.linearize(restrict(split_outputs, args), chosen, has_aux=True)
            residuals, tree = jax.tree.flatten(linear)
            trees.append(tree)
            return [*outputs, *map(jnp.asarray, residuals)]

        jaxpr, consts = _trace(forward, args)
        outputs = _PerShard(jaxpr, self.axes)([*consts, *args])

        def push(residuals: Sequence[Any], tangents: Slots) -> Slots:
            def linear(*values: Any) -> Any:
                function = trees[0].unflatten(values[: len(residuals)])
                return function(dict(zip(tangents, values[len(residuals) :])))

            # A linear map is its own derivative, at any point.
            origin = [jnp.zeros(t.shape, t.dtype) for t in tangents.values()]
            jaxpr, consts = _trace(linear, [*residuals, *origin])
            fn, point = _PerShard(jaxpr, self.axes), [*consts, *residuals, *origin]
            direction = dict(enumerate(tangents.values(), len(point) - len(origin)))
            found, _ = apply(fn, list(map(self._vary, point)), [direction], results=fn._avals())
            return dict(zip(moving, found.values()))

        return dict(zip(avals, outputs)), outputs[len(avals) :], push

    def batch(self, request: Request, operands: Sequence[Any], mapped: Sequence[bool]) -> list[Any]:
        """The same request of the batched function, so that a circuit sees the whole batch."""
        size = next(x.shape[0] for x, flag in zip(operands, mapped) if flag)
        # The argument to which each operand belongs. A cotangent belongs to none.
        owners = [*range(request.arguments), *(k for keys in request.directions for k in keys)]
        stacked = {*request.gradients, *(k for k, flag in zip(owners, mapped) if flag)}

        def stack(place: int, x: Any) -> Any:
            wanted = place >= len(owners) or owners[place] in stacked
            return jnp.broadcast_to(x, (size, *x.shape)) if wanted and not mapped[place] else x

        operands = [self._vary(stack(place, x)) for place, x in enumerate(operands)]
        axes = tuple(0 if k in stacked else None for k in range(request.arguments))
        batched = jax.vmap(functools.partial(jaxpr_tools.call, self.jaxpr), axes, axis_size=size)
        jaxpr, consts = _trace(batched, operands[: request.arguments])
        args, directions, cotangents = request.split(operands)
        whole = with_avals(request, (core.unmapped_aval(size, 0, a) for a in request.avals))
        results, gradients = whole.split_outputs(whole.avals)

        def shifted(slots: Slots) -> Slots:
            return {k + len(consts): x for k, x in slots.items()}

        found = apply(
            _PerShard(jaxpr, self.axes),
            [*map(self._vary, consts), *args],
            list(map(shifted, directions)),
            cotangents,
            results=results,
            gradients=shifted(gradients),
        )
        return [x for slots in found for x in slots.values()]
