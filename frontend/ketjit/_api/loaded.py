"""`load`, and the function that it returns."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import PyTreeDef

from ketjit._api import bridges
from ketjit._api.bridges.programs import Programs
from ketjit._base.errors import located
from ketjit._callbacks.host import is_array
from ketjit._measurements import tallies
from ketjit._primitives import host
from ketjit._saving import archive, loading, results, trees
from ketjit_mlir.errors import IRError

# What an argument's leaf was saved for: the type of an array, or the text of a static value.
_Saved: TypeAlias = jax.core.ShapedArray | str


def load(path: str | os.PathLike[str]) -> LoadedProgram:
    """A function that runs what `QJIT.save` wrote, with the same pytrees and without its source.

    A file that is damaged, of another kind or from a later release is a `ValueError`.
    """
    path = Path(os.fsdecode(path))
    contents = archive.read(path)
    try:
        return LoadedProgram(path, contents.manifest, loading.lowered(path, contents))
    except IRError as error:
        raise ValueError(f"{path} holds IR that cannot be run: {error}") from None
    except (AttributeError, LookupError, SyntaxError, TypeError, ValueError) as error:
        raise archive.unreadable(path, error) from None


class LoadedProgram:
    def __init__(self, path: Path, manifest: dict[str, Any], run: loading.Executable) -> None:
        self._path, self._x64 = path, manifest["x64"]
        self._names, self._arguments = list(manifest["parameters"]), manifest["arguments"]
        self._expected = trees.show_call(self._arguments)
        self._leaves: list[_Saved] = [
            x.get("static") or trees.aval_of(x) for x in trees.leaves_of(self._arguments)
        ]
        self._has_counts = results.has_counts(manifest["results"])
        self._rebuilder = functools.lru_cache(8)(
            functools.partial(_rebuilder, self._arguments, manifest["results"])
        )

        def loaded(layout: None, *arrays: Any) -> list[jax.Array]:
            return run(*arrays) or [jnp.zeros(())]  # A fault is seen only by waiting for a result.

        self._programs = Programs(jax.jit(loaded, static_argnums=0))

    def __repr__(self) -> str:
        return f"<the program in {self._path}, for {self._expected}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._x64 and not jax.enable_x64.value:
            raise ValueError(f"{self._path} was saved with jax_enable_x64, which is now off.")
        call = trees.by_position(self._names, args, kwargs)
        leaves, tree = jax.tree.flatten(jax.tree.map(bridges.opened, call))
        plain = list(map(bridges.without_framework, leaves))
        rebuild = self._rebuilder(tree)
        if rebuild is None or not all(map(_fits, plain, self._leaves)):
            self._refuse(tree, plain)
        pairs = zip(leaves, self._leaves)
        arrays = [_cast(x, saved) for x, saved in pairs if not isinstance(saved, str)]
        given = self._programs, None, arrays
        if jax.default_backend() == "cpu":
            result = rebuild(bridges.call(*given), leaves)
        else:
            result = rebuild(host.call_on_cpu(bridges.call, given, {}), leaves)
        return tallies.for_the_caller(result) if self._has_counts else result

    def _refuse(self, tree: PyTreeDef, leaves: Sequence[Any]) -> NoReturn:
        saved: Sequence[object] = self._leaves if self._rebuilder(tree) else [None] * len(leaves)
        nodes = (
            trees.array_node(x) if _is_data(x) and not isinstance(y, str) else trees.static_node(x)
            for x, y in zip(leaves, saved)
        )
        given = trees.show_call(trees.describe(tree, nodes))
        problem = f"{self._path} was saved for the arguments {self._expected}, but got {given}."
        raise ValueError(located(problem))


def _rebuilder(
    arguments: trees.Node, saved: trees.Node, tree: PyTreeDef
) -> results.Rebuilder | None:
    """None if the call has another structure than the saved arguments."""
    given = trees.describe(tree, iter([{}] * tree.num_leaves))
    return results.Rebuilder(saved, tree) if trees.has_structure(given, arguments) else None


def _is_data(leaf: Any) -> bool:
    is_text = isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind in "OSU"
    return is_array(leaf) and not is_text


def _fits(leaf: Any, saved: _Saved) -> bool:
    """A Python number serves as any type to which JAX would promote it."""
    if isinstance(saved, str):
        return trees.static_node(leaf)["static"] == saved
    if not _is_data(leaf) or (aval := jax.typeof(leaf)).shape != saved.shape:
        return False
    if aval.dtype == saved.dtype:
        return True
    is_number = aval.weak_type and isinstance(saved.dtype, np.dtype)
    with jax.numpy_dtype_promotion("standard"):
        return is_number and jnp.result_type(leaf, saved.dtype) == saved.dtype


def _cast(leaf: Any, saved: jax.core.ShapedArray) -> Any:
    """Without a weak type, for which XLA would compile the program once more."""
    if isinstance(leaf, int | float | complex):
        return np.asarray(leaf, saved.dtype)
    return jnp.asarray(leaf, saved.dtype) if getattr(leaf, "weak_type", False) else leaf
