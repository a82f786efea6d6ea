"""Small tools for building and searching syntax trees."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from ketjit._autograph import names

Node = TypeVar("Node", bound=ast.AST)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assign(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def operator(name: str) -> ast.Attribute:
    return ast.Attribute(load(names.OPERATORS), name, ast.Load())


def call(name: str, *args: ast.expr) -> ast.Call:
    """A call of one of AutoGraph's operators."""
    return ast.Call(operator(name), list(args), [])


def operator_name(node: ast.AST) -> str | None:
    """The operator that a node calls, if any."""
    match node:
        case ast.Call(ast.Attribute(ast.Name(names.OPERATORS), name)):
            return name
    return None


def parameters(*arguments: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in arguments], None, [], [], None, [])


def thunk(body: ast.expr, *arguments: str) -> ast.Lambda:
    return ast.Lambda(parameters(*arguments), body)


def define(name: str, arguments: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    # Parsed, because the fields of a definition depend on the version of Python.
    function: Any = ast.parse("def f(): pass").body[0]
    function.name, function.args, function.body = name, arguments, body
    return function


def on_line(node: Node, line: int) -> Node:
    """Puts a new node on a line. Its new children follow it there."""
    vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
    return node


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and their descendants, without the insides of functions and classes."""
    for node in nodes:
        yield node
        if not isinstance(node, (*DEFINITIONS, ast.Lambda)):
            yield from own_nodes(ast.iter_child_nodes(node))


def mentioned(node: ast.AST) -> set[str]:
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}


def key(index: ast.expr) -> ast.Subscript:
    """An index as a value, which slices are not outside square brackets."""
    return ast.Subscript(operator("key"), index, ast.Load())
