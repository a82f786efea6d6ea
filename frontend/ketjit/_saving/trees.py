"""Pytrees as JSON. A class is named and never imported, so a file runs none of the user's code."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax.tree_util import PyTreeDef

from ketjit._saving.statics import is_literal, text_of

# An array has "shape" and "dtype", a static leaf "static", and any other node "children".
Node = dict[str, Any]


def array_node(value: Any) -> Node:
    aval = value if isinstance(value, jax.ShapeDtypeStruct) else jax.typeof(value)
    name = "float0" if aval.dtype == jax.dtypes.float0 else str(aval.dtype)
    node = {"shape": list(aval.shape), "dtype": name}
    if jax.dtypes.issubdtype(aval.dtype, jax.dtypes.prng_key):
        found: list[object] = []
        jax.eval_shape(lambda key: found.append(jax.random.key_impl(key)), value)
        node["keys"] = str(found[0])
    return node


def aval_of(node: Node) -> jax.core.ShapedArray:
    if "keys" in node:
        dtype = jax.eval_shape(lambda: jax.random.key(0, impl=node["keys"])).dtype
    else:
        dtype = jax.dtypes.float0 if node["dtype"] == "float0" else jnp.dtype(node["dtype"])
    with jax.enable_x64(True):
        return jax.core.ShapedArray(tuple(node["shape"]), dtype, node.get("weak", False))


def avals_of(node: Node) -> list[jax.core.ShapedArray]:
    return [aval_of(leaf) for leaf in leaves_of(node) if "static" not in leaf]


def static_node(value: object) -> Node:
    return {"static": text_of(value)}


def is_named_tuple(cls: type, data: object) -> bool:
    return data is None and issubclass(cls, tuple) and hasattr(cls, "_fields")


def describe(
    tree: PyTreeDef, leaves: Iterator[Node], more: Callable[[type, Any], Node] | None = None
) -> Node:
    """`more` gives further entries for a node's class and static data."""
    if (found := tree.node_data()) is None:
        return next(leaves)
    cls, data = found
    node: Node = {"class": "None" if cls is type(None) else cls.__name__}
    if is_named_tuple(cls, data):
        node |= {"data": repr(cls._fields), "kind": "namedtuple"}
    else:
        node |= {"data": text_of(data), "kind": "literal" if is_literal(data) else "opaque"}
    node |= more(cls, data) if more else {}
    return node | {"children": [describe(child, leaves, more) for child in tree.children()]}


def name_of(node: Node) -> str:
    return node["class"].rpartition(".")[2]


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
    is_alike = all(given[key] == saved[key] for key in ("class", "data"))
    is_alike &= len(given["children"]) == len(saved["children"])
    return is_alike and all(has_structure(*pair) for pair in pairs)


def show(node: Node) -> str:
    if "children" not in node:
        return node.get("static") or f"{node['dtype']}{node['shape']}"
    name, parts = name_of(node), list(map(show, node["children"]))
    if name == "dict" and node["kind"] == "literal":
        parts = [f"{key!r}: {part}" for key, part in zip(ast.literal_eval(node["data"]), parts)]
    elif node["kind"] != "namedtuple" and node["data"] not in ("None", "()"):
        parts.append(node["data"])
    forms = {"tuple": "({})", "list": "[{}]", "dict": "{{{}}}", "None": "None"}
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
