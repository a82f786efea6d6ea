"""Rewrites one function's source. Each node keeps its line, so errors point at the user's file."""

from __future__ import annotations

import ast
import copy
from dataclasses import dataclass
from types import CodeType
from typing import Any

from ketjit._autograph.rewriting import blocks, expressions, source, statements
from ketjit._autograph.rewriting.syntax import own_nodes

# malt's lowering of jumps does not know these, and a generator cannot be cut into functions.
_UNSUPPORTED = {
    ast.Yield: "yield",
    ast.YieldFrom: "yield",
    ast.Match: "match",
    ast.TryStar: "except*",
}


@dataclass(frozen=True)
class Rewritten:
    code: CodeType | None
    tree: ast.FunctionDef | None
    # What was left as plain Python, and why.
    limitation: str = ""

    def source(self) -> str:
        assert self.tree is not None
        return ast.unparse(self.tree)


def rewrite(code: CodeType, namespace: dict[str, Any]) -> Rewritten:
    found = source.find(code, namespace)
    if found is None:
        return Rewritten(None, None, f"AutoGraph cannot find the source of {code.co_qualname}.")
    function, owner = copy.deepcopy(found[0]), found[1]
    limitation = ""
    variables = {*code.co_varnames, *code.co_cellvars}
    declarations = statements.simplify(function, variables)
    if construct := _unsupported(function):
        limitation = (
            f"AutoGraph leaves the if, for and while statements of {code.co_qualname} as they are, "
            f"because it uses {construct}."
        )
    else:
        blocks.outline(function, declarations)
    function.body[:0] = declarations
    expressions.rewrite(function, {*variables, *code.co_freevars})
    ast.fix_missing_locations(function)
    return Rewritten(source.build(function, owner, code), function, limitation)


def _unsupported(function: ast.FunctionDef) -> str | None:
    for node in own_nodes(function.body):
        if isinstance(node, ast.Try) and node.orelse:
            return "try with else"
        if type(node) in _UNSUPPORTED:
            return _UNSUPPORTED[type(node)]
    return None
