"""Divides a batch among the devices of a sharded program."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core
from jax.interpreters import mlir

from ketjit._compat import jax_internals
from ketjit._primitives.host import is_off_host
from ketjit._primitives.meshes import Devices, locally
from ketjit._primitives.opaque import Opaque, Request, Slots, opaque_p, with_avals
from ketjit._primitives.shared_faults import failing_together


def lower_rows(
    fn: Opaque, request: Request, ctx: Any, operands: Sequence[Any], rows: int, once: bool = False
) -> Any:
    """Lowers a call whose arrays have `rows` independent rows, or one that they share.

    With a single row the arrays may have any shape, and every device computes it, unless it must
    run only `once`.
    """
    devices, mesh = Devices.of(ctx), jax.sharding.get_abstract_mesh()
    if devices.count == 1:
        return Opaque.lower(fn, request, ctx, operands)
    share = -(-rows // devices.count)
    split_in = [rows > 1 and aval.shape[0] == rows for aval in ctx.avals_in]
    split_out = [rows > 1 and aval.shape[0] == rows for aval in request.avals]
    local = with_avals(
        request,
        (
            jax.core.ShapedArray((share, *a.shape[1:]) if split else a.shape, a.dtype)
            for a, split in zip(request.avals, split_out)
        ),
    )

    def on_device(*shares: Any) -> Sequence[Any]:
        def run() -> Sequence[Any]:
            bind = functools.partial(opaque_p.bind, fn=fn, request=local)
            return locally(bind, shares, local.avals, mesh)

        if rows == 1:
            return devices.from_first(run, local.avals) if once else run()
        # An output that the rows share is a gradient, to which each of them adds.
        return [x if split else lax.psum(x, devices.axes) for x, split in zip(run(), split_out)]

    def padded(place: int, x: Any) -> Any:
        # A copy of the last row is a valid circuit, and with no cotangent it adds to no gradient.
        is_cotangent = place >= len(operands) - len(request.cotangents)
        filler = jnp.zeros_like(x[-1:]) if is_cotangent else x[-1:]
        return jnp.concatenate([x, *[filler] * (share * devices.count - rows)])

    def everywhere(*values: Any) -> list[Any]:
        even = [padded(k, x) if split_in[k] else x for k, x in enumerate(values)]
        own = on_device if is_off_host(ctx) else lambda *x: failing_together(devices, on_device, x)
        outputs = devices.map(own, even, split_in, split_out)
        return [x[:rows] if split else x for x, split in zip(outputs, split_out)]

    return mlir.lower_fun(everywhere)(ctx, *operands)


def batch_rows(
    fn: Opaque, request: Request, operands: Sequence[Any], mapped: Sequence[bool]
) -> list[Any]:
    """`Opaque.batch`, in a form that several devices can share."""
    size = next(x.shape[0] for x, flag in zip(operands, mapped) if flag)
    if jax.device_count() == 1 or fn.effects or size < 2 or jax_internals.varying_axes(operands):
        return Opaque.batch(fn, request, operands, mapped)
    shareable = len(operands) - len(request.cotangents)
    stacked = [
        x if flag else jnp.broadcast_to(x, (1 if k < shareable else size, *x.shape))
        for k, (x, flag) in enumerate(zip(operands, mapped))
    ]
    avals = (jax.core.ShapedArray((size, *a.shape), a.dtype) for a in request.avals)
    return list(opaque_p.bind(*stacked, fn=_Rows(fn, size), request=with_avals(request, avals)))


@dataclass(frozen=True, eq=False)
class _Rows(Opaque):
    """A function of each row. An array has a first axis of `size`, or of 1 if the rows share it."""

    fn: Opaque
    size: int

    @property
    def needs_cpu(self) -> bool:
        return self.fn.needs_cpu

    @property
    def single_precision(self) -> bool:
        return self.fn.single_precision

    def jaxprs(self) -> Iterable[core.Jaxpr]:
        return self.fn.jaxprs()

    def silenced(self) -> Opaque:
        return self

    def check(self, order: int) -> None:
        self.fn.check(order)

    def lower(self, request: Request, ctx: Any, operands: Sequence[Any]) -> Any:
        rows = max(aval.shape[0] for aval in (*ctx.avals_in, *request.avals))
        return lower_rows(self, request, ctx, operands, rows)

    def evaluate(self, request: Request, operands: Sequence[Any]) -> Sequence[Any]:
        rows = max(x.shape[0] for x in (*operands, *request.avals))
        one = with_avals(
            request, (jax.core.ShapedArray(a.shape[1:], a.dtype) for a in request.avals)
        )
        sums = {
            k: jnp.zeros(a.shape, a.dtype) for k, a in enumerate(request.avals) if a.shape[0] < rows
        }

        def step(sums: Slots, row: Any) -> tuple[Slots, Slots]:
            given = [x[row if len(x) > 1 else 0] for x in operands]
            outputs = dict(enumerate(opaque_p.bind(*given, fn=self.fn, request=one)))
            return {k: total + outputs.pop(k) for k, total in sums.items()}, outputs

        sums, stacks = lax.scan(step, sums, jnp.arange(rows))
        return [(sums | stacks)[k] for k in range(len(request.avals))]

    def linearize(
        self, args: Sequence[Any], avals: Slots, wrt: Sequence[int]
    ) -> tuple[Slots, Any, Callable[[Any, Slots], Slots]]:
        """The function's own linearization for each row, which shares its forward pass."""
        one = {k: jax.core.ShapedArray(a.shape[1:], a.dtype) for k, a in avals.items()}
        linear: list[Any] = []

        def forward(args: Sequence[Any]) -> Any:
            results, residuals, function = self.fn.linearize(args, one, wrt)
            linear.append(function)
            return results, residuals

        results, residuals = self._map(forward, list(args))
        return results, residuals, lambda *both: self._map(lambda x: linear[0](*x), both)

    def _map(self, fn: Callable[[Any], Any], tree: Any) -> Any:
        axes = jax.tree.map(lambda x: 0 if len(x) > 1 else None, tree)
        rows = jax.tree.map(lambda x: x if len(x) > 1 else x[0], tree)
        return jax.vmap(fn, (axes,), axis_size=self.size)(rows)
