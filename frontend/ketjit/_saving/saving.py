"""Writes a compiled function's IR, as it stands before `lower`, with the trees of one call."""

from __future__ import annotations

import functools
import os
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
from ketjit._qnode.seeds import seed_of_sequence
from ketjit._saving import archive, sequences, trees
from ketjit._staging import lowering
from ketjit_mlir.migration import stamp
from ketjit_mlir.passes.runtime_calls import runtime_call


def save(
    path: str | os.PathLike[str],
    compiled: Callable[..., Any],
    names: list[str],
    call: tuple[tuple[Any, ...], dict[str, Any]],
    is_static: Sequence[bool],
) -> None:
    """`names` are the positional parameters, and `is_static` has an entry for each leaf."""
    leaves, tree = jax.tree.flatten(call)
    given = [x for x, static in zip(leaves, is_static) if not static]
    known: trees.Known = {}
    pairs = zip(leaves, is_static)
    nodes = (trees.static_node(x) if static else trees.array_node(x) for x, static in pairs)
    manifest: dict[str, Any] = {
        "ketjit": metadata.version("ketjit"),
        "x64": bool(jax.enable_x64.value),
        "parameters": names,
        "arguments": trees.describe(tree, nodes, known),
    }

    def program(*arrays: Any) -> list[Any]:
        rest = iter(arrays)
        args, kwargs = tree.unflatten(
            x if fixed else next(rest) for x, fixed in zip(leaves, is_static)
        )
        results, shape = jax.tree.flatten(compiled(*args, **kwargs))
        manifest["results"] = trees.describe(shape, map(trees.array_node, results), {})
        return results

    traced = jax.jit(program, keep_unused=True).trace(*map(_without_placement, given))
    for name in trees.unknown_classes(manifest["results"], known):
        _refuse(
            f"it returns a {name}, whose static data are neither plain values nor those of an "
            "argument. Return its arrays"
        )
    rules = [(lowering.run_p, _lower_circuit), *jax_saving.rules_for_callbacks(_lower_callback)]
    module, devices = jax_saving.lower_portably(traced, rules)
    if devices > 1:
        _refuse(f"it is compiled for {devices} devices of this process. Save it for one")
    with module.context:
        stamp(module)
    manifest["seeds"] = {number: seed_of_sequence(number) for number in sequences.numbers(module)}
    text = module.operation.get_asm(enable_debug_info=True)
    archive.write(Path(path), archive.Contents(manifest, text))


def _without_placement(value: Any) -> jax.ShapeDtypeStruct:
    aval = value if isinstance(value, jax.ShapeDtypeStruct) else jax.typeof(value)
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type)


def _refuse(why: str, site: str = "") -> NoReturn:
    raise CompileError(located(f"this function cannot be saved: {why}.", site))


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
    return lowering.lower_until_calls(ctx, *operands, run=run)
