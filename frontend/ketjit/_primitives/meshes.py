"""Lowers a computation so that each device of a sharded program runs it on its own share.

XLA cannot partition a call into the runtime, and would gather the operands and repeat all the work
on every device. Only the lowering knows how many devices there are, so it opens a manual region.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core
from jax.interpreters import mlir
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

Arrays = Sequence[Any]


@dataclass(frozen=True)
class Devices:
    """The axes of the mesh that no `shard_map` has taken."""

    mesh: AbstractMesh
    axes: tuple[Any, ...]

    @classmethod
    def of(cls, ctx: Any) -> Devices:
        context = ctx.module_context.axis_context
        meshes = [jax.sharding.get_abstract_mesh(), *(a.sharding.mesh for a in ctx.avals_in)]
        count = getattr(context, "num_devices", 1)
        mesh = next((m for m in meshes if not m.empty), AbstractMesh((count,), ("devices",)))
        taken = getattr(context, "manual_axes", ())
        return cls(mesh, tuple(axis for axis in mesh.axis_names if axis not in taken))

    @property
    def count(self) -> int:
        return math.prod(self.mesh.shape[axis] for axis in self.axes)

    def from_first(self, fn: Callable[[], Arrays], avals: Sequence[Any]) -> Arrays:
        """Within `map`, runs `fn` on the first device alone, and gives its results to all."""
        outputs = lax.cond(
            lax.axis_index(self.axes) == 0,
            lambda: list(fn()),
            lambda: [jnp.zeros(aval.shape, aval.dtype) for aval in avals],
        )
        return lax.psum(outputs, self.axes)

    def map(
        self,
        fn: Callable[..., Arrays],
        operands: Arrays,
        split_in: Sequence[bool],
        split_out: Sequence[bool],
    ) -> Arrays:
        """Runs `fn` on each device. What is split is divided along its first axis."""

        def specs(flags: Sequence[bool]) -> tuple[PartitionSpec, ...]:
            return tuple(PartitionSpec(self.axes) if flag else PartitionSpec() for flag in flags)

        if explicit := self.mesh.explicit_axes:
            shardings = [
                NamedSharding(self.mesh, PartitionSpec(explicit) if flag else PartitionSpec())
                for flag in split_in
            ]
            operands = jax.reshard(list(operands), shardings)
        outputs = jax.shard_map(
            lambda *shares: tuple(fn(*shares)),
            mesh=self.mesh,
            axis_names=set(self.axes),
            in_specs=specs(split_in),
            out_specs=specs(split_out),
            check_vma=False,
        )(*operands)
        return list(map(replicated, outputs))


def is_divided(value: Any) -> bool:
    """Whether the value's type says that an explicit axis of a mesh divides it."""
    sharding = jax.typeof(value).sharding
    return AxisType.Explicit in sharding.mesh.axis_types and any(sharding.spec)


def replicated(value: Any) -> Any:
    if not is_divided(value):
        return value
    return jax.reshard(value, jax.typeof(value).sharding.update(spec=PartitionSpec()))


def locally(fn: Callable[..., Arrays], operands: Arrays, avals: Sequence[Any], mesh: Any) -> Arrays:
    """Calls `fn` in a manual region with the types that it would see outside, under `mesh`.

    A jaxpr that was traced outside cannot be evaluated on the types of the region.
    """
    shapes = tuple((aval.shape, aval.dtype) for aval in avals)
    return list(_local_p.bind(*operands, fn=fn, shapes=shapes, mesh=mesh))


def _lower_local(
    ctx: Any, *operands: Any, fn: Callable[..., Arrays], shapes: Any, mesh: Any
) -> Any:
    with jax.sharding.use_abstract_mesh(mesh):
        avals = [jax.core.ShapedArray(aval.shape, aval.dtype) for aval in ctx.avals_in]
        return mlir.lower_fun(lambda *x: list(fn(*x)))(ctx.replace(avals_in=avals), *operands)


_local_p = core.Primitive("ketjit_local")
_local_p.multiple_results = True
_local_p.def_abstract_eval(lambda *_, shapes, **__: [jax.core.ShapedArray(*s) for s in shapes])
mlir.register_lowering(_local_p, _lower_local)
