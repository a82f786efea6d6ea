"""Pytrees as JSON. A class is named and never imported, so a file runs none of the user's code."""

from __future__ import annotations

import ast
import collections
import functools
import sys
from collections.abc import Iterator
from typing import Any

import jax
from jax.tree_util import PyTreeDef

from ketjit._saving.statics import is_literal, text_of

# An array has "shape" and "dtype", a static leaf "static", and any other node "children".
Node = dict[str, Any]
# The class and the data of each node of a tree, by `_key`.
Known = dict[tuple[str, str], tuple[type, Any]]


def array_node(value: Any) -> Node:
    aval = value if isinstance(value, jax.ShapeDtypeStruct) else jax.typeof(value)
    node = {"shape": list(aval.shape), "dtype": str(aval.dtype)}
    if jax.dtypes.issubdtype(aval.dtype, jax.dtypes.prng_key):
        found: list[object] = []
        jax.eval_shape(lambda key: found.append(jax.random.key_impl(key)), value)
        node["keys"] = str(found[0])
    return node


def static_node(value: object) -> Node:
    return {"static": text_of(value)}


def describe(tree: PyTreeDef, leaves: Iterator[Node], known: Known) -> Node:
    """It adds each node to `known`."""
    if (found := tree.node_data()) is None:
        return next(leaves)
    cls, data = found
    node: Node = {"class": cls.__qualname__, "module": cls.__module__}
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        node |= {"data": repr(cls._fields), "kind": "namedtuple"}
    else:
        node |= {"data": text_of(data), "kind": "literal" if is_literal(data) else "opaque"}
    known[_key(node)] = found
    return node | {"children": [describe(child, leaves, known) for child in tree.children()]}


def _key(node: Node) -> tuple[str, str]:
    return node["class"].rpartition(".")[2], node["data"]


def leaves_of(node: Node) -> Iterator[Node]:
    if "children" not in node:
        yield node
    for child in node.get("children", ()):
        yield from leaves_of(child)


def has_structure(given: Node, saved: Node) -> bool:
    """Leaves aside."""
    if "children" not in given or "children" not in saved:
        return ("children" in given) == ("children" in saved)
    pairs = zip(given["children"], saved["children"])
    is_alike = _key(given) == _key(saved) and len(given["children"]) == len(saved["children"])
    return is_alike and all(has_structure(*pair) for pair in pairs)


def unknown_classes(node: Node, known: Known) -> Iterator[str]:
    """Those of the nodes that no other process could make."""
    if node.get("kind") == "opaque" and _key(node) not in known:
        yield node["class"]
    for child in node.get("children", ()):
        yield from unknown_classes(child, known)


def rebuild(node: Node, known: Known) -> PyTreeDef:
    """A node that the arguments have too is taken from them."""
    if "children" not in node:
        return jax.tree.structure(0)
    return PyTreeDef.from_node_data_and_children(
        jax.tree_util.default_registry,
        known.get(_key(node)) or _node_data(node),
        [rebuild(child, known) for child in node["children"]],
    )


def _node_data(node: Node) -> tuple[type, Any]:
    cls: Any = sys.modules.get(node["module"])
    for name in node["class"].split("."):
        cls = getattr(cls, "__dict__", {}).get(name)
    data = ast.literal_eval(node["data"])
    if node["kind"] == "namedtuple":
        is_same = getattr(cls, "_fields", None) == data
        return cls if is_same else _named_tuple(_key(node)[0], data), None
    if node["class"] == "NoneType":
        cls = type(None)
    if not isinstance(cls, type):
        raise TypeError(
            f"the program returns a {node['class']}, which is not defined. "
            f"Import {node['module']} before the call."
        )
    return cls, data


@functools.cache
def _named_tuple(name: str, fields: tuple[str, ...]) -> type:
    return collections.namedtuple(name, fields, rename=True)


def show(node: Node) -> str:
    if "children" not in node:
        return node.get("static") or f"{node['dtype']}{node['shape']}"
    name, parts = _key(node)[0], list(map(show, node["children"]))
    if name == "dict" and node["kind"] == "literal":
        parts = [f"{key!r}: {part}" for key, part in zip(ast.literal_eval(node["data"]), parts)]
    elif node["kind"] != "namedtuple" and node["data"] not in ("None", "()"):
        parts.append(node["data"])
    forms = {"tuple": "({})", "list": "[{}]", "dict": "{{{}}}", "NoneType": "None"}
    return forms.get(name, name + "({})").format(", ".join(parts))


def show_call(call: Node) -> str:
    """Of the pair of a call's arguments and its keywords."""
    args, kwargs = call["children"]
    names = ast.literal_eval(kwargs["data"])
    keywords = (f"{name}={show(x)}" for name, x in zip(names, kwargs["children"]))
    return f"({', '.join([*map(show, args['children']), *keywords])})"


def by_position(
    names: list[str], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The same call, with as few keywords as these positional parameters allow."""
    rest = dict(kwargs)
    while len(args) < len(names) and names[len(args)] in rest:
        args = *args, rest.pop(names[len(args)])
    return args, rest
