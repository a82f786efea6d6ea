"""Rewrites the expressions whose meaning Python does not let a traced value define."""

from __future__ import annotations

import ast
from typing import Any

from ketjit._autograph import names
from ketjit._autograph.rewriting import syntax
from ketjit._autograph.rewriting.syntax import call, load, thunk

# These mean something else inside a lambda.
_TIED_TO_SCOPE = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
# These look at the frame that calls them.
_TIED_TO_FRAME = ("breakpoint", "eval", "exec", "globals", "locals", "vars")


def rewrite(function: ast.FunctionDef, variables: set[str]) -> None:
    """`variables` are the names that a traced block may have left without a value."""
    positional = function.args.posonlyargs + function.args.args
    first = positional[0].arg if positional else None
    _Expressions(variables | {names.RESULT}, first).generic_visit(function)


def _movable(*nodes: ast.expr) -> bool:
    return not any(isinstance(node, _TIED_TO_SCOPE) for node in syntax.own_nodes(nodes))


class _Expressions(ast.NodeTransformer):
    def __init__(self, variables: set[str], first_parameter: str | None) -> None:
        self._variables, self._first_parameter = variables, first_parameter

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.pattern):
            return node
        if isinstance(node, syntax.DEFINITIONS) and not node.name.startswith(names.PREFIX):
            node.decorator_list = list(map(self.visit, node.decorator_list))
            return node
        result = super().visit(node)
        if result is not node and hasattr(node, "lineno") and not hasattr(result, "lineno"):
            syntax.on_line(result, node.lineno)
        return result

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if isinstance(node.ctx, ast.Load) and node.id in self._variables:
            return call("load", node)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match syntax.operator_name(node), node:
            case "truth", _:
                return self._truth(node.args[0])
            case "items", _:
                return self._items(node.args[0])
            case None, ast.Call(ast.Name("super"), []) if self._first_parameter:
                node.args = [load("__class__"), load(self._first_parameter)]
                return node
            case None, ast.Call(ast.Name(name)) if name in _TIED_TO_FRAME:
                pass
            case None, _:
                node.func = call("callee", node.func)
        return self.generic_visit(node)

    def _items(self, node: ast.expr) -> ast.expr:
        """What a `for` loop runs over. Only there may `zip` and its kin be other than iterators."""
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
            return self.visit(node)
        if node.func.id not in ("enumerate", "reversed", "zip"):
            return self.visit(node)
        node.func = call("over", self.visit(node.func))
        node.args = list(map(self._items, node.args))
        node.keywords = list(map(self.visit, node.keywords))
        return node

    def _truth(self, node: ast.expr) -> ast.expr:
        """A condition, in which the operands of `and` and `or` need not be of one type."""
        if isinstance(node, ast.BoolOp) and _movable(*node.values[1:]):
            return self._logic(node.op, list(map(self._truth, node.values)))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return call("not_", self._truth(node.operand))
        return call("truth", self.visit(node))

    def _logic(self, op: ast.boolop, values: list[ast.expr]) -> ast.expr:
        first, *rest = values
        name = "and_" if isinstance(op, ast.And) else "or_"
        return call(name, first, thunk(self._logic(op, rest))) if rest else first

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        movable = _movable(*node.values[1:])
        self.generic_visit(node)
        return self._logic(node.op, node.values) if movable else node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return call("not_", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if not _movable(node.body, node.orelse):
            return self.generic_visit(node)
        arms = (thunk(self.visit(arm)) for arm in (node.body, node.orelse))
        return call("choose", self._truth(node.test), *arms)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        match node.ops:
            case [ast.In()]:
                return call("contains", node.left, *node.comparators)
            case [ast.NotIn()]:
                return call("not_", call("contains", node.left, *node.comparators))
        if len(node.ops) == 1 or not _movable(*node.comparators[1:]):
            return node
        left, right = f"{names.PREFIX}left", f"{names.PREFIX}right"

        def chain(first: ast.expr, ops: list[ast.cmpop], rest: list[ast.expr]) -> ast.expr:
            if len(ops) == 1:
                return ast.Compare(first, ops, rest)
            # A function's parameters hold the operands, so that each is computed once.
            link = ast.Compare(load(left), ops[:1], [load(right)])
            both = call("and_", link, thunk(chain(load(right), ops[1:], rest[1:])))
            return ast.Call(thunk(both, left, right), [first, rest[0]], [])

        return chain(node.left, node.ops, node.comparators)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        match node.value:
            case ast.Attribute(ast.Name(names.OPERATORS)):
                plain = True
            case _:
                plain = not isinstance(node.ctx, ast.Load) or isinstance(node.slice, ast.Constant)
        self.generic_visit(node)
        return node if plain else call("get_item", node.value, syntax.key(node.slice))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add | ast.Sub | ast.Pow | ast.LShift | ast.Mod):
            return call("binary", node.left, ast.Constant(type(node.op).__name__), node.right)
        return node

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        self.generic_visit(node)
        node.value = call("text", node.value)
        return node
