"""Lowers a saved program for this release's runtime, and gives it to JAX as one op."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax.extend import core
from jax.interpreters import ad, batching, mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func

import ketjit_runtime
from ketjit._base.errors import CompileError, DifferentiableCompileError, located
from ketjit._base.tracing_state import current_options
from ketjit._compat import jax_internals, jax_saving
from ketjit._primitives import random_keys
from ketjit._saving import archive, runtime_calls, trees
from ketjit_mlir import circuits, parsing
from ketjit_mlir.passes import LOWERING


@dataclass(frozen=True)
class _Assertion(core.Effect):
    """Keeps a program whose results nobody reads."""


jax_internals.allow_everywhere(_Assertion)


@jax_internals.cache_weakly
@dataclass(frozen=True, eq=False)
class Executable:
    path: Path
    saved: str  # The IR as a file holds it, with the sequences of this process.
    lowered: str
    avals: list[jax.core.ShapedArray]
    effects: frozenset[core.Effect]
    has_circuits: bool

    def __call__(self, *arrays: Any) -> list[jax.Array]:
        options = current_options()
        if self.has_circuits and options and (options.folds or options.target or options.watcher):
            message = (
                f"the circuits in {self.path} are compiled already, so they cannot be folded, "
                "given a target, counted or exported. Do that to the function that was saved."
            )
            raise CompileError(located(message))
        if random_keys.DRAW not in self.effects:
            return _call_p.bind(*arrays, program=self, seed=None)
        # The program ignores a last key, which makes JAX run it for each element or step.
        key = random_keys.draw()
        return _call_p.bind(*arrays, key, program=self, seed=options and options.seed)


def lowered(path: Path, contents: archive.Contents) -> Executable:
    manifest, text = contents
    inputs, avals = (trees.avals_of(manifest[side]) for side in ("arguments", "results"))
    with parsing.opened(text) as module:
        signature = _signature(module)
        if (len(signature.inputs), len(signature.results)) != (len(inputs), len(avals)):
            raise ValueError("its manifest does not fit its IR")
        effects: set[core.Effect] = set()
        if runtime_calls.has_assertions(module):
            effects.add(_Assertion())
        if runtime_calls.has_draws(module):
            effects.add(random_keys.DRAW)
            runtime_calls.restart_sequences(module, manifest["seeds"])
            text = module.operation.get_asm(enable_debug_info=True)
        # A circuit on an array is plain StableHLO by now, in a function that counts its steps.
        names = (name for x in circuits.functions(module).values() for name in x.attributes)
        has_circuits = any(name.startswith(("quantum.", "ketjit.")) for name in names)
        for item in LOWERING:
            item.apply(module)
        return Executable(path, text, str(module), avals, frozenset(effects), has_circuits)


def _signature(module: ir.Module) -> ir.FunctionType:
    return circuits.functions(module)["main"].attributes["function_type"].value


def _lower(
    ctx: Any, *operands: ir.Value, program: Executable, seed: int | None, calls: bool = True
) -> Sequence[ir.Value]:
    ketjit_runtime.register()
    jax_saving.prepare_lapack()
    outer = ctx.module_context
    outer.context.allow_unregistered_dialects = True
    module = ir.Module.parse(program.lowered if calls else program.saved)
    if seed is not None:
        runtime_calls.follow_seed(module, seed)
    signature = _signature(module)
    name = mlir.merge_mlir_modules(outer.module, "loaded", module, outer.symbol_table)
    return func.CallOp(signature.results, name, list(operands[: len(signature.inputs)])).results


def _batch(values: Any, axes: Any, **params: Any) -> Any:
    moved = {k: jnp.moveaxis(values[k], axis, 0) for k, axis in enumerate(axes) if axis is not None}

    def one(row: dict[int, Any]) -> Any:
        return _call_p.bind(*(row.get(k, x) for k, x in enumerate(values)), **params)

    results = jax.lax.map(one, moved)
    return results, [0] * len(results)


def _refuse_derivative(*_: Any, program: Executable, seed: int | None) -> NoReturn:
    message = f"the program in {program.path} has no derivative. Save the function's gradient too."
    raise DifferentiableCompileError(located(message))


def _run_eagerly(*values: Any, **params: Any) -> Any:
    with jax.disable_jit(False):
        return jax.jit(functools.partial(_call_p.bind, **params))(*values)


_call_p = core.Primitive("ketjit_loaded")
_call_p.multiple_results = True
_call_p.def_impl(_run_eagerly)
_call_p.def_effectful_abstract_eval(lambda *_, program, seed: (program.avals, program.effects))
mlir.register_lowering(_call_p, _lower, platform="cpu")
batching.primitive_batchers[_call_p] = _batch
ad.primitive_jvps[_call_p] = _refuse_derivative

# The rule for a loaded program within one that is being saved.
UNTIL_CALLS = _call_p, functools.partial(_lower, calls=False)
