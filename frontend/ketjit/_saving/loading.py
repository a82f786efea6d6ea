"""Reads a saved program, lowers it for this release's runtime, and gives it to JAX as one op."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core
from jax.interpreters import ad, batching, mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func

import ketjit_runtime
from ketjit._base import faults
from ketjit._base.errors import DifferentiableCompileError, located
from ketjit._callbacks.host import is_array
from ketjit._compat import jax_internals, jax_saving
from ketjit._primitives import host, random_keys
from ketjit._saving import archive, sequences, trees
from ketjit_mlir import circuits, parsing
from ketjit_mlir.errors import IRError
from ketjit_mlir.passes import LOWERING

_NO_SEQUENCE = 0  # The runtime draws fresh keys for it.


def load(path: str | os.PathLike[str]) -> LoadedProgram:
    """A function that runs what `QJIT.save` wrote, with the same pytrees and without its source.

    A file that is damaged, of another kind or from a later release is a `ValueError`.
    """
    path = Path(path)
    manifest, text = archive.read(path)
    try:
        return LoadedProgram(path, manifest, _lowered(path, manifest, text))
    except IRError as error:
        raise ValueError(f"{path} holds IR that cannot be run: {error}") from None
    except (AttributeError, KeyError, SyntaxError, TypeError, ValueError) as error:
        raise archive.unreadable(path, error) from None


@jax_internals.cache_weakly
@dataclass(frozen=True, eq=False)
class _Module:
    path: Path
    text: str
    avals: list[Any]
    draws: bool


def _lowered(path: Path, manifest: dict[str, Any], text: str) -> _Module:
    with parsing.opened(text) as module:
        for item in LOWERING:
            item.apply(module)
        new = {
            int(number): _NO_SEQUENCE if seed is None else ketjit_runtime.new_sequence(seed)
            for number, seed in manifest["seeds"].items()
        }
        sequences.renumber(module, new)
        avals = list(map(_aval, trees.leaves_of(manifest["results"])))
        inputs = [_aval(x) for x in trees.leaves_of(manifest["arguments"]) if "static" not in x]
        signature = circuits.functions(module)["main"].attributes["function_type"].value
        if (len(signature.inputs), len(signature.results)) != (len(inputs), len(avals)):
            raise ValueError("its manifest does not fit its IR")
        return _Module(path, str(module), avals, any(sequences.draws(module)))


def _aval(node: trees.Node) -> jax.core.ShapedArray:
    if "keys" in node:
        dtype = jax.eval_shape(lambda: jax.random.key(0, impl=node["keys"])).dtype
    else:
        dtype = jnp.dtype(node["dtype"])
    with jax.enable_x64(True):
        return jax.core.ShapedArray(tuple(node["shape"]), dtype)


class LoadedProgram:
    def __init__(self, path: Path, manifest: dict[str, Any], module: _Module) -> None:
        self._path, self._x64 = path, manifest["x64"]
        self._names, self._results = list(manifest["parameters"]), manifest["results"]
        self._arguments = manifest["arguments"]
        self._expected = trees.show_call(self._arguments)
        self._leaves = [x.get("static") or _aval(x) for x in trees.leaves_of(self._arguments)]
        self._jitted = jax.jit(functools.partial(_call, module))
        self._result_tree = functools.lru_cache(8)(self._check_structure)

    def __repr__(self) -> str:
        return f"<the program in {self._path}, for {self._expected}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._x64 and not jax.enable_x64.value:
            raise ValueError(f"{self._path} was saved with jax_enable_x64, which is now off.")
        leaves, tree = jax.tree.flatten(trees.by_position(self._names, args, kwargs))
        result_tree = self._result_tree(tree)
        if result_tree is None or not all(map(_fits, leaves, self._leaves)):
            self._refuse(tree, leaves)
        pairs = zip(leaves, self._leaves)
        arrays = [_cast(x, aval) for x, aval in pairs if not isinstance(aval, str)]
        try:
            if jax.default_backend() == "cpu":
                results = self._jitted(*arrays)
            else:
                results = host.call_on_cpu(self._jitted, arrays, {})
            return result_tree.unflatten(jax.block_until_ready(results))
        except (ValueError, jax.errors.JaxRuntimeError) as error:
            faults.translate(error)
            raise

    def _check_structure(self, tree: Any) -> Any:
        """The tree of the results, or None if these arguments have another structure."""
        known: trees.Known = {}
        given = trees.describe(tree, iter([{}] * tree.num_leaves), known)
        fits = trees.has_structure(given, self._arguments)
        return trees.rebuild(self._results, known) if fits else None

    def _refuse(self, tree: Any, leaves: list[Any]) -> NoReturn:
        saved = self._leaves if self._result_tree(tree) is not None else [None] * len(leaves)
        nodes = (
            trees.array_node(x) if is_array(x) and not isinstance(y, str) else trees.static_node(x)
            for x, y in zip(leaves, saved)
        )
        given = trees.show_call(trees.describe(tree, nodes, {}))
        problem = f"{self._path} was saved for the arguments {self._expected}, but got {given}."
        raise ValueError(located(problem))


def _fits(leaf: Any, saved: Any) -> bool:
    """A Python number serves as any type to which JAX would promote it."""
    if isinstance(saved, str):
        return trees.static_node(leaf)["static"] == saved
    if not is_array(leaf) or (aval := jax.typeof(leaf)).shape != saved.shape:
        return False
    if aval.dtype == saved.dtype:
        return True
    is_number = aval.weak_type and isinstance(saved.dtype, np.dtype)
    with jax.numpy_dtype_promotion("standard"):
        return is_number and jnp.result_type(leaf, saved.dtype) == saved.dtype


def _cast(leaf: Any, saved: Any) -> Any:
    return leaf if jax.typeof(leaf).dtype == saved.dtype else jnp.asarray(leaf, saved.dtype)


def _call(module: _Module, *arrays: Any) -> Any:
    """The program ignores a last key, which makes JAX run it for each element or step."""
    return _call_p.bind(*arrays, *([random_keys.draw()] if module.draws else []), module=module)


def _lower(ctx: Any, *operands: ir.Value, module: _Module) -> Any:
    ketjit_runtime.register()
    jax_saving.prepare_lapack()
    outer = ctx.module_context
    parsed = ir.Module.parse(module.text)
    signature = circuits.functions(parsed)["main"].attributes["function_type"].value
    name = mlir.merge_mlir_modules(outer.module, "loaded", parsed, outer.symbol_table)
    return func.CallOp(signature.results, name, list(operands[: len(signature.inputs)])).results


def _batch(values: Any, axes: Any, *, module: _Module) -> Any:
    moved = {k: jnp.moveaxis(values[k], axis, 0) for k, axis in enumerate(axes) if axis is not None}

    def one(row: dict[int, Any]) -> Any:
        return _call_p.bind(*(row.get(k, x) for k, x in enumerate(values)), module=module)

    return jax.lax.map(one, moved), [0] * len(module.avals)


def _refuse_derivative(*_: Any, module: _Module) -> NoReturn:
    message = f"the program in {module.path} has no derivative. Save the function's gradient too."
    raise DifferentiableCompileError(located(message))


def _run_eagerly(*values: Any, module: _Module) -> Any:
    with jax.disable_jit(False):
        return jax.jit(functools.partial(_call_p.bind, module=module))(*values)


_call_p = core.Primitive("ketjit_loaded")
_call_p.multiple_results = True
_call_p.def_impl(_run_eagerly)
_call_p.def_effectful_abstract_eval(
    lambda *_, module: (module.avals, {random_keys.DRAW} if module.draws else set())
)
mlir.register_lowering(_call_p, _lower, platform="cpu")
batching.primitive_batchers[_call_p] = _batch
ad.primitive_jvps[_call_p] = _refuse_derivative
