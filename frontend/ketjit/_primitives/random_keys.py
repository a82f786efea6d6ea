"""Random keys. Each execution takes one as an operand, so that a recomputation repeats its samples.

Keys are drawn at run time: a key made while tracing would be frozen into an enclosing `jax.jit`,
and be shared by all the steps of a `jax.lax.scan`.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import io_callback
from jax.extend import core
from jax.interpreters import batching, mlir
from jaxlib.mlir.dialects import stablehlo

import ketjit_runtime
from ketjit._base import jaxpr_tools
from ketjit._base.errors import CompileError
from ketjit._base.tracing_state import current_options
from ketjit._compat import jax_frames, jax_internals
from ketjit._primitives import host
from ketjit._primitives.meshes import Devices


@dataclass(frozen=True)  # `jax.export` needs equal instances.
class _Draw(core.Effect):
    def __repr__(self) -> str:
        return "Draw"


DRAW = _Draw()
jax_internals.allow_everywhere(_Draw)

draw_p = core.Primitive("ketjit_draw")
_local_p = core.Primitive("ketjit_draw_on_one_device")
_sites: contextvars.ContextVar[Iterator[int] | None] = contextvars.ContextVar("sites", default=None)


@contextlib.contextmanager
def numbering_sites() -> Iterator[None]:
    """Numbers the draws of one trace, so that seeded keys do not depend on XLA's schedule."""
    token = _sites.set(itertools.count(1))
    try:
        yield
    finally:
        _sites.reset(token)


class Seed(NamedTuple):
    """Keys follow from `number` in every call, or from the runtime's sequence of that number."""

    number: int
    is_sequence: bool = False


def draw(seed: Seed | None = None) -> Any:
    """A key, which is fresh unless `qjit` or the caller has a seed."""
    options = current_options()
    if options and options.seed is not None:
        seed = Seed(options.seed)
    return draw_p.bind(shape=(), seed=seed, site=next_site())


def draw_for(jaxpr: core.Jaxpr) -> Any:
    """A key to stand in for all the draws of a jaxpr. It depends on each of their seeds."""
    draws = (eqn for eqn in jaxpr_tools.equations(jaxpr) if eqn.primitive is draw_p)
    first, *others = map(draw, dict.fromkeys(eqn.params["seed"] for eqn in draws) or [None])
    return functools.reduce(jax.lax.bitwise_xor, others, first)


def next_site() -> int:
    sites = _sites.get()
    return next(sites) if sites else 0


def key_dtype() -> Any:
    return jax.dtypes.canonicalize_dtype(np.int64)


def derive(key: Any, number: Any, shape: tuple[int, ...] = ()) -> Any:
    """Keys that are independent of those for any other number."""
    return from_jax_key(jax.random.fold_in(jax.random.key(key), number), shape, key.dtype)


def from_jax_key(key: Any, shape: tuple[int, ...] = (), dtype: Any = None) -> Any:
    dtype = dtype or key_dtype()
    return jax.lax.bitcast_convert_type(
        jax.random.bits(key, shape, f"uint{dtype.itemsize * 8}"), dtype
    )


def call_with_key(jaxpr: core.Jaxpr, key: Any, args: Sequence[Any], consts: Any = ()) -> list[Any]:
    """Evaluates the jaxpr with keys derived from this one in place of its draws."""
    env = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*consts, *args)))

    def read(atom: Any) -> Any:
        return atom.val if isinstance(atom, core.Literal) else env[atom]

    for number, eqn in enumerate(jaxpr.eqns):
        inputs = [read(atom) for atom in eqn.invars]
        if eqn.primitive is draw_p:
            outputs: Sequence[Any] = [derive(key, number, eqn.params["shape"])]
        elif DRAW in eqn.effects:
            outputs = _enter(eqn, derive(key, number), inputs)
        else:
            outputs = jaxpr_tools.bind(eqn, inputs)
        env.update(zip(eqn.outvars, outputs))
    return [read(atom) for atom in jaxpr.outvars]


def _enter(eqn: core.JaxprEqn, key: Any, inputs: list[Any]) -> Sequence[Any]:
    def keyed(closed: core.ClosedJaxpr) -> Any:
        return lambda key, *args: call_with_key(closed.jaxpr, key, args, closed.consts)

    name, params = eqn.primitive.name, eqn.params
    if name == "jit":
        return keyed(params["jaxpr"])(key, *inputs)
    if name == "cond":
        return jax.lax.switch(inputs[0], list(map(keyed, params["branches"])), key, *inputs[1:])
    if name == "scan":
        consts, initial, arrays = jax_internals.split_scan_operands(eqn, inputs)

        def step(carry: list[Any], row: Any) -> Any:
            outputs = keyed(params["jaxpr"])(row[0], *consts, *carry, *row[1])
            return outputs[: len(carry)], outputs[len(carry) :]

        rows = derive(key, 0, (params["length"],)), arrays
        carry, ys = jax.lax.scan(step, initial, rows, reverse=params["reverse"])
        return [*carry, *ys]
    return jaxpr_tools.bind(eqn, inputs)


def _lower(ctx: Any, *, shape: tuple[int, ...], seed: Seed | None, site: int) -> Any:
    """Each shard of a `shard_map` gets its own keys. Other devices repeat one computation."""
    devices = Devices.of(ctx)
    shards = devices.mesh.manual_axes

    def own() -> Any:
        if not host.is_off_host(ctx):
            return _local_p.bind(shape=shape, seed=seed, site=site)
        if seed is not None and not seed.is_sequence:
            raise CompileError(
                "a seed needs the whole program on the CPU, but JAX compiles this one for another "
                "back end. Make qjit the outermost call, or use jax.default_device."
            )
        on_cpu = jax.jit(functools.partial(_local_p.bind, shape=shape, seed=seed, site=site))
        result = jax.ShapeDtypeStruct(shape, key_dtype())
        return io_callback(lambda: host.call_on_cpu(on_cpu, (), {}), result)

    def of_first_device() -> Sequence[Any]:
        return devices.from_first(lambda: [own()], ctx.avals_out)

    def agreed() -> list[Any]:
        keys = own() if devices.count == 1 else devices.map(of_first_device, [], [], [False])[0]
        return [derive(keys.sum(), jax.lax.axis_index(shards), shape) if shards else keys]

    with jax_internals.unchecked_varying():
        return mlir.lower_fun(agreed)(ctx)


def _lower_local(ctx: Any, *, shape: tuple[int, ...], seed: Seed | None, site: int) -> Any:
    ketjit_runtime.register()
    (aval,) = ctx.avals_out
    call = jax.ffi.ffi_lowering("ketjit_draw", has_side_effect=True)
    kind = 0 if seed is None else 2 if seed.is_sequence else 1
    numbers = {"seeded": kind, "seed": seed.number if seed else 0, "site": site}
    wide = ctx.replace(avals_out=[aval.update(dtype=np.dtype(np.int64))])
    (keys,) = call(wide, **{name: np.int64(number) for name, number in numbers.items()})
    return [stablehlo.convert(mlir.aval_to_ir_type(ctx.module_context, aval), keys)]


def _batch(axis: Any, values: Any, axes: Any, *, shape: tuple[int, ...], **params: Any) -> Any:
    if jax_frames.is_axis_of_jacfwd(axis):  # All the columns of a Jacobian belong to one run.
        return draw_p.bind(shape=shape, **params), None
    return draw_p.bind(shape=(axis.size, *shape), **params), 0


def _abstract_eval(*, shape: tuple[int, ...], **_: Any) -> tuple[Any, Any]:
    aval = jax.core.ShapedArray(shape, key_dtype())
    if jax_internals.varying_is_checked():
        mesh = jax.sharding.get_abstract_mesh()
        aval = jax_internals.with_varying(aval, [a for a in mesh.manual_axes if mesh.shape[a] > 1])
    return aval, {DRAW}


def _draw_eagerly(**params: Any) -> Any:
    with jax.disable_jit(False):
        return jax.jit(lambda: draw_p.bind(**params))()


draw_p.def_impl(_draw_eagerly)
draw_p.def_effectful_abstract_eval(_abstract_eval)
_local_p.def_effectful_abstract_eval(_abstract_eval)
mlir.register_lowering(_local_p, _lower_local)
mlir.register_lowering(draw_p, _lower)
batching.fancy_primitive_batchers[draw_p] = _batch
jax_frames.keep_inside_loops(draw_p)
