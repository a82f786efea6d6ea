"""From a code object to its syntax tree, and back."""

from __future__ import annotations
import __future__

import ast
import functools
import inspect
import linecache
from collections.abc import Iterator
from types import CodeType
from typing import Any

from ketjit._autograph import names
from ketjit._autograph.rewriting import syntax

_Definition = ast.FunctionDef | ast.Lambda


def find(code: CodeType, namespace: dict[str, Any]) -> tuple[ast.FunctionDef, str | None] | None:
    """The function without its decorators and defaults, and the name of the class around it."""
    text = "".join(linecache.getlines(code.co_filename, namespace))
    count = code.co_argcount + code.co_kwonlyargcount
    candidates = [
        (node, owner)
        for node, owner in _definitions(text).get((code.co_name, code.co_firstlineno), [])
        if len(node.args.posonlyargs + node.args.args + node.args.kwonlyargs) == count
    ]
    if len(candidates) > 1:
        candidates = [(node, owner) for node, owner in candidates if _holds(node, code)]
    if not candidates or code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        return None
    # Of nested lambdas that all hold the code, it belongs to the innermost.
    node, owner = candidates[-1]

    def bare(argument: ast.arg | None) -> Any:
        return argument and ast.arg(argument.arg)

    arguments = ast.arguments(
        posonlyargs=list(map(bare, node.args.posonlyargs)),
        args=list(map(bare, node.args.args)),
        vararg=bare(node.args.vararg),
        kwonlyargs=list(map(bare, node.args.kwonlyargs)),
        kw_defaults=[None] * len(node.args.kwonlyargs),
        kwarg=bare(node.args.kwarg),
        defaults=[],
    )
    if isinstance(node, ast.Lambda):
        result = syntax.on_line(ast.Return(node.body), node.body.lineno)
        function = syntax.define(f"{names.PREFIX}lambda", arguments, [result])
    else:
        function = syntax.define(node.name, arguments, node.body)
    return syntax.on_line(function, node.lineno), owner


@functools.lru_cache(maxsize=16)
def _definitions(text: str) -> dict[tuple[str, int], list[tuple[_Definition, str | None]]]:
    """A file's functions by name and first line, outer ones first."""

    def search(node: ast.AST, owner: str | None) -> Iterator[tuple[_Definition, str | None]]:
        if isinstance(node, _Definition):
            yield node, owner
        for child in ast.iter_child_nodes(node):
            yield from search(child, node.name if isinstance(node, ast.ClassDef) else owner)

    try:
        module = ast.parse(text)
    except SyntaxError:
        return {}
    index: dict[tuple[str, int], list[tuple[_Definition, str | None]]] = {}
    for node, owner in search(module, None):
        line = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        index.setdefault((getattr(node, "name", "<lambda>"), line), []).append((node, owner))
    return index


def _holds(node: Any, code: CodeType) -> bool:
    """Whether the instructions of a lambda's code lie within this one's body."""
    body = node.body
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if column or end_column
    ]
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    return bool(spans) and all(start <= first and last <= end for first, last in spans)


def build(function: ast.FunctionDef, owner: str | None, original: CodeType) -> CodeType:
    """Compiles the function within scopes that give its names the meaning that they had."""
    free = [*original.co_freevars, names.OPERATORS]
    definition: Any = function
    if owner is not None:
        # Private names are mangled by the class around them.
        definition = ast.parse(f"class {owner}: pass").body[0]
        definition.body = [function]
    body: list[ast.stmt] = [syntax.assign(name, ast.Constant(None)) for name in free]
    if definition.name not in free:
        body.append(ast.Global([definition.name]))
    scope = syntax.define("scope", syntax.parameters(), [*body, definition])
    code = compile(
        ast.fix_missing_locations(ast.Module([scope], [])),
        original.co_filename,
        "exec",
        flags=original.co_flags & __future__.annotations.compiler_flag,
        dont_inherit=True,
    )
    for _ in range(2 if owner is None else 3):
        (code,) = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return code.replace(co_name=original.co_name, co_qualname=original.co_qualname)
