"""The pytree of a saved program's results, which must be made without the code that returned it.

What is no plain value is taken from the arguments of each call: a node has the `argument` that is
its place among their nodes, and a static leaf its place among their leaves.
"""

from __future__ import annotations

import ast
import collections
import functools
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
from jax.tree_util import PyTreeDef

from ketjit._measurements.tallies import Tally
from ketjit._saving import trees
from ketjit._saving.statics import is_literal, text_of
from ketjit._saving.trees import Node

# Classes that a file knows by a word, since their names are not public.
_BY_A_WORD: dict[str, type] = {"counts": Tally, "None": type(None)}
_WORDS = {cls: word for word, cls in _BY_A_WORD.items()}

_Head = tuple[type, Any]  # A node's class, and its static data.


class Unknown(Exception):
    """Names a part of the result that no other process could make."""


def _heads(tree: PyTreeDef) -> Iterator[_Head]:
    if (head := tree.node_data()) is not None:
        yield head
    for child in tree.children():
        yield from _heads(child)


def describe(
    result: Any, arguments: PyTreeDef, statics: Mapping[int, object]
) -> tuple[Node, list[jax.Array]]:
    """The result's description, and its arrays. `statics` are those leaves of the arguments."""
    leaves, tree = jax.tree.flatten(result)
    given: dict[type, list[tuple[int, Any]]] = collections.defaultdict(list)
    for place, (cls, data) in enumerate(_heads(arguments)):
        given[cls].append((place, data))

    def leaf(value: Any) -> Node:
        if isinstance(value, jax.Array):
            return trees.array_node(value) | {"weak": jax.typeof(value).weak_type}
        node = trees.static_node(value)
        if is_literal(value):
            return node
        if (place := _place_of(value, list(statics.items()))) is None:
            raise Unknown(f"{node['static']}, which is neither a plain value nor an argument")
        return node | {"argument": place}

    def origin(cls: type, data: Any) -> Node:
        if cls in _WORDS:
            return {"class": _WORDS[cls], "module": None}
        if not is_literal(data):
            if (place := _place_of(data, given[cls])) is None:
                problem = "are neither plain values nor those of an argument"
                raise Unknown(f"a {cls.__name__}, whose static data {problem}")
            return {"argument": place}
        if given[cls] and cls.__module__ != "builtins":
            return {"argument": given[cls][0][0]}
        if "<locals>" in cls.__qualname__ and not trees.is_named_tuple(cls, data):
            raise Unknown(f"a {cls.__name__}, whose class is defined inside a function")
        return {"class": cls.__qualname__, "module": cls.__module__}

    arrays = [x for x in leaves if isinstance(x, jax.Array)]
    return trees.describe(tree, map(leaf, leaves), origin), arrays


def _place_of(value: object, candidates: Sequence[tuple[int, object]]) -> int | None:
    """JAX's caches may give back an equal object from an earlier call."""
    for place, other in candidates:
        if other is value or (type(other) is type(value) and (other == value) is True):
            return place
    text = text_of(value)
    return next((place for place, other in candidates if text_of(other) == text), None)


class Rebuilder:
    """Makes the results of the calls whose arguments have this tree."""

    def __init__(self, saved: Node, arguments: PyTreeDef) -> None:
        self._given = list(_heads(arguments))
        self._tree = self._tree_of(saved)
        self._leaves = list(trees.leaves_of(saved))

    def __call__(self, arrays: Sequence[Any], arguments: Sequence[Any]) -> Any:
        """`arguments` are the leaves of the call."""
        rest = iter(arrays)

        def leaf(node: Node) -> Any:
            if "argument" in node:
                return arguments[node["argument"]]
            return ast.literal_eval(node["static"]) if "static" in node else next(rest)

        return self._tree.unflatten(map(leaf, self._leaves))

    def _tree_of(self, node: Node) -> PyTreeDef:
        if "children" not in node:
            return jax.tree.structure(0)
        children = list(map(self._tree_of, node["children"]))
        registry = jax.tree_util.default_registry
        return PyTreeDef.from_node_data_and_children(registry, self._head(node), children)

    def _head(self, node: Node) -> _Head:
        if node["kind"] == "opaque":
            return self._given[node["argument"]]
        cls = self._given[node["argument"]][0] if "argument" in node else _imported(node)
        data = ast.literal_eval(node["data"])
        if node["kind"] == "namedtuple":
            is_same = getattr(cls, "_fields", None) == data
            return cls if is_same else _named_tuple(trees.name_of(node), data), None
        if not isinstance(cls, type):
            where = "Define it" if node["module"] == "__main__" else f"Import {node['module']}"
            raise TypeError(
                f"the program returns a {node['class']}, which is not defined. "
                f"{where} before the call."
            )
        return cls, data


def _imported(node: Node) -> Any:
    if node["module"] is None:
        return _BY_A_WORD[node["class"]]
    found: Any = sys.modules.get(node["module"])
    for name in node["class"].split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return found


@functools.cache
def _named_tuple(name: str, fields: tuple[str, ...]) -> type:
    return collections.namedtuple(name, fields, rename=True)


def has_counts(node: Node) -> bool:
    is_counts = node.get("module", "") is None and _BY_A_WORD[node["class"]] is Tally
    return is_counts or any(map(has_counts, node.get("children", ())))
