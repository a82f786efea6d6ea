"""Writes a compiled function's IR, as it stands before `lower`, with the trees of one call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

import jax
import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from ketjit._base.errors import CompileError, located
from ketjit._callbacks.effects import Failure
from ketjit._compat import jax_saving
from ketjit._saving import archive, loading, results, runtime_calls, trees
from ketjit._staging import lowering
from ketjit_mlir import circuits
from ketjit_mlir.errors import IRError
from ketjit_mlir.migration import stamp
from ketjit_mlir.passes.runtime_calls import runtime_call


def save(
    path: Path,
    compiled: Callable[..., Any],
    names: list[str],
    call: tuple[tuple[Any, ...], dict[str, Any]],
    is_static: Sequence[bool],
) -> None:
    """`names` are the positional parameters, and `is_static` has an entry for each leaf."""
    leaves, tree = jax.tree.flatten(call)
    pairs = list(zip(leaves, is_static))
    nodes = (trees.static_node(x) if static else trees.array_node(x) for x, static in pairs)
    manifest: dict[str, Any] = {
        # Nothing reads the versions. They tell a later release what wrote the file.
        **{name: metadata.version(name) for name in ("ketjit", "jaxlib")},
        "x64": bool(jax.enable_x64.value),
        "parameters": names,
        "arguments": trees.describe(tree, nodes),
    }

    def program(*arrays: Any) -> list[Any]:
        rest = iter(arrays)
        args, kwargs = tree.unflatten(x if static else next(rest) for x, static in pairs)
        statics = {k: x for k, (x, static) in enumerate(pairs) if static}
        try:
            manifest["results"], found = results.describe(compiled(*args, **kwargs), tree, statics)
        except results.Unknown as unknown:
            _refuse(f"it returns {unknown}. Return its arrays")
        return found

    avals = [_without_placement(x) for x, static in pairs if not static]
    module = _lowered(jax.jit(program, keep_unused=True).trace(*avals))
    if len(circuits.body(circuits.functions(module)["main"]).arguments) > len(avals):
        _refuse("it closes over a traced value. Pass that as an argument")
    manifest["seeds"] = runtime_calls.seeds(module)
    contents = archive.Contents(manifest, module.operation.get_asm(enable_debug_info=True))
    try:
        loading.lowered(path, contents)  # What `lower` refuses must not wait until `load`.
    except IRError as error:
        raise CompileError(str(error)) from None
    archive.write(path, contents)


def _without_placement(value: Any) -> jax.ShapeDtypeStruct:
    aval = value if isinstance(value, jax.ShapeDtypeStruct) else jax.typeof(value)
    if any(map(jax.export.is_symbolic_dim, aval.shape)):
        _refuse(f"the shape {aval.shape} is symbolic. Save one file for each size")
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type)


def _lowered(traced: Any) -> ir.Module:
    callbacks = jax_saving.rules_for_callbacks(_lower_callback)
    rules: jax_saving.Rules = [(lowering.run_p, _lower_circuit), loading.UNTIL_CALLS, *callbacks]
    module, devices = jax_saving.lower_portably(traced, rules)
    if devices > 1:
        _refuse(f"it is compiled for {devices} devices of this process. Save it for one")
    with module.context:
        stamp(module)
        _drop_shardings(module)
    if calls := runtime_calls.of_one_release(module):
        _refuse(f"it holds {min(calls)}, a call that only this release of ketjit can run")
    return module


def _drop_shardings(module: ir.Module) -> None:
    """They say nothing on one device, and their dialect changes with JAX."""
    for op in list(circuits.nested(module.operation)):
        if op.name in ("sdy.sharding_constraint", "sdy.mesh"):
            circuits.replace(op, list(op.operands))
        elif op.name.startswith("sdy."):
            _refuse("it is compiled for a mesh of this process. Save it without one")
        else:
            for name in {"sdy.sharding", "arg_attrs", "res_attrs"}.intersection(op.attributes):
                del op.attributes[name]


def _refuse(why: str, site: str = "") -> NoReturn:
    raise CompileError(located(f"this function cannot be saved: {why}.", site or None)) from None


def _lower_callback(callback: Any, site: str) -> Sequence[ir.Value]:
    while hasattr(callback, "__wrapped__") or isinstance(callback, functools.partial):
        callback = getattr(callback, "__wrapped__", None) or callback.func
    if isinstance(callback, Failure):
        one = stablehlo.constant(ir.DenseElementsAttr.get(np.ones((), np.int32)))
        runtime_call("check", [one], [one.type], message=callback.message)
        return []
    name = getattr(callback, "__name__", type(callback).__name__)
    _refuse(f"it calls {name} in Python while it runs", site)


def _lower_circuit(ctx: Any, *operands: Any, run: lowering.Run) -> Any:
    if (device := run.settings.registration) is not None:
        _refuse(f"its device {device.name} is not built in", run.settings.site)
    if run.settings.mesh is not None:
        _refuse("shard_state ties it to the devices of this process", run.settings.site)
    return lowering.lower_until_calls(ctx, *operands, run=run)
