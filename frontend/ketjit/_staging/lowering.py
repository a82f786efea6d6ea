"""Lowers one run of a circuit: builds a module, runs the passes, and joins it to JAX's module.

Each lowering stands alone, so that any JAX transform may surround a compiled function.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func

import ketjit_runtime
from ketjit._arrays.lowering import LowerArrays
from ketjit._base.collector import collector_paused
from ketjit._base.errors import CompileError, DifferentiableCompileError
from ketjit._compat import jax_internals
from ketjit._staging.emitter import Emitter
from ketjit._staging.settings import RunSettings
from ketjit._staging.workspace import recorder
from ketjit_mlir import circuits, spans
from ketjit_mlir.dialects.base import remembering_ops
from ketjit_mlir.dialects.calls import Call
from ketjit_mlir.errors import IRError, NoDerivativeError
from ketjit_mlir.migration import stamp
from ketjit_mlir.passes import PREPARATION, Lower, Pass
from ketjit_mlir.verifier import verify


@jax_internals.cache_weakly
@dataclass(frozen=True, eq=False)
class Run:
    """An op that runs a circuit. `define` writes the functions that the op names."""

    call: Call
    define: Callable[[Emitter], None]
    avals: Sequence[Any]
    settings: RunSettings
    has_spans: bool
    known: Mapping[int, np.ndarray]  # For a state that is an array: the constant banks.


run_p = core.Primitive("ketjit_run")
run_p.multiple_results = True
run_p.def_abstract_eval(lambda *operands, run: run.avals)


@collector_paused()
@remembering_ops()
def _lower(ctx: Any, *operands: ir.Value, run: Run, passes: bool = True, calls: bool = True) -> Any:
    ketjit_runtime.register()
    ctx.module_context.context.allow_unregistered_dialects = True
    if run.settings.registration is not None:
        # As a host callback it lives with the program, which XLA then runs before it returns.
        ctx.module_context.add_host_callback(run.settings.registration.run)
        ctx.module_context.add_keepalive(run.settings.registration)
    module = ir.Module.create()
    stamp(module)
    emitter = Emitter(jax_internals.with_module(ctx, module))
    types = emitter.types(ctx.avals_out)
    with ir.InsertionPoint(module.body):
        main = func.FuncOp("main", ([value.type for value in operands], types))
        run.define(emitter)
    with ir.InsertionPoint(main.add_entry_block()):
        func.return_(list(run.call.build(list(main.arguments), types).results))
    if run.has_spans:
        for circuit in circuits.circuits(module).values():
            spans.enclose(circuits.body(circuit))
    arrays = [LowerArrays(ctx, run.settings.mesh, run.known)] if run.settings.on_arrays else []
    if passes and (see := _run_passes(module, run.settings, arrays, calls)):
        return _show(ctx, operands, see)
    outer = ctx.module_context
    name = mlir.merge_mlir_modules(outer.module, "qnode", module, outer.symbol_table)
    return func.CallOp(types, name, list(operands)).results


def _run_passes(
    module: ir.Module, settings: RunSettings, arrays: Sequence[Pass], calls: bool
) -> Callable[..., None] | None:
    """Lowers the module, unless an observer takes its circuit. Then it returns what that does."""
    save = recorder(settings.workspace, settings.name)

    def apply(passes: Iterable[Pass]) -> None:
        for item in passes:
            item.apply(module)
            save(module, item.name)

    try:
        save(module, "traced")
        apply(settings.passes)
        # The frontend checks what users write, so this finds the faults of their passes.
        verify(module)
        apply([*PREPARATION, *arrays])
        see = settings.observer.take(module) if settings.observer else None
        apply([Lower()] if calls and not see else [])
    except NoDerivativeError as error:
        raise DifferentiableCompileError(str(error)) from None
    except IRError as error:
        raise CompileError(str(error)) from None
    return see


def _show(ctx: Any, operands: Sequence[ir.Value], see: Callable[..., None]) -> Any:
    rows = max(aval.shape[0] for aval in (*ctx.avals_in, *ctx.avals_out) if aval.shape)

    def on_host(key: jax.Array, *banks: jax.Array) -> np.int32:
        see(rows, list(map(np.asarray, banks)))
        return np.int32(0)

    def zeros(key: jax.Array, ticket: jax.Array, *banks: jax.Array) -> list[jax.Array]:
        # The key keeps XLA from moving a run with shots out of its loop.
        zero = jax.pure_callback(on_host, jax.ShapeDtypeStruct((), np.int32), key, *banks)
        return [jnp.full(aval.shape, zero, aval.dtype) for aval in ctx.avals_out]

    with jax.enable_x64(True):
        return mlir.lower_fun(zeros)(ctx, *operands)


mlir.register_lowering(run_p, _lower)

# The rule with which `QJIT.mlir` shows the same modules before their passes.
WITHOUT_PASSES = ((run_p, functools.partial(_lower, passes=False)),)
# The rule for a program that is saved: a later release lowers it to calls of its own runtime.
lower_until_calls = functools.partial(_lower, calls=False)
