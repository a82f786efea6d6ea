"""Rewrites the simple statements: assignments, assertions, exceptions and definitions."""

from __future__ import annotations

import ast
import itertools
from typing import Any

from ketjit._autograph import names
from ketjit._autograph.rewriting import syntax
from ketjit._autograph.rewriting.syntax import call, load

Declaration = ast.Global | ast.Nonlocal


def simplify(function: ast.FunctionDef, variables: set[str]) -> list[Declaration]:
    """Rewrites the body, and takes out its `global` and `nonlocal` statements."""
    declarations = [n for n in syntax.own_nodes(function.body) if isinstance(n, Declaration)]
    declared = {name for declaration in declarations for name in declaration.names}
    _Statements(variables | declared).generic_visit(function)
    ast.fix_missing_locations(function)
    return declarations


class _Statements(ast.NodeTransformer):
    def __init__(self, assignable: set[str]) -> None:
        self._assignable = assignable
        self._temporaries = (f"{names.PREFIX}value_{number}" for number in itertools.count(1))

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr | ast.ClassDef | ast.AsyncFunctionDef):
            return node
        result, line = super().visit(node), getattr(node, "lineno", 0)
        if result is not node:
            for new in result if isinstance(result, list) else [result]:
                syntax.on_line(new, line)
        return result

    def visit_Global(self, node: Declaration) -> ast.stmt:
        return ast.Pass()

    visit_Nonlocal = visit_Global

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        # At once, since a library may be the one to call it.
        line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        node.decorator_list.append(syntax.on_line(syntax.operator("converted"), line))
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        # An annotated name cannot be declared nonlocal.
        if node.value is None:
            return ast.Pass()
        return self.visit_Assign(ast.Assign([node.target], node.value))

    def visit_Assign(self, node: ast.Assign) -> Any:
        parts = syntax.own_nodes(node.targets)
        if not any(isinstance(part, ast.Subscript) for part in parts):
            return node
        if len(node.targets) == 1:
            return self._store(node.targets[0], node.value)
        name = next(self._temporaries)
        stores = (self._store(target, load(name)) for target in node.targets)
        return [syntax.assign(name, node.value), *itertools.chain.from_iterable(stores)]

    def _store(self, target: ast.expr, value: ast.expr) -> list[ast.stmt]:
        if isinstance(target, ast.Subscript):
            return [self._write("set_item", target, value)]
        if not isinstance(target, ast.Tuple | ast.List):
            return [ast.Assign([target], value)]
        unpacked: list[ast.expr] = []
        stores: list[ast.stmt] = []
        for part in target.elts:
            name = ast.Name(next(self._temporaries), ast.Store())
            starred = isinstance(part, ast.Starred)
            unpacked.append(ast.Starred(name, ast.Store()) if starred else name)
            stores += self._store(
                part.value if isinstance(part, ast.Starred) else part, load(name.id)
            )
        return [ast.Assign([ast.Tuple(unpacked, ast.Store())], value), *stores]

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        symbol = ast.Constant(type(node.op).__name__)
        if isinstance(node.target, ast.Name):
            name = node.target.id
            return syntax.assign(name, call("update", load(name), symbol, node.value))
        return self._write("update_item", node.target, node.value, symbol)

    def _write(self, operator: str, target: ast.expr, value: ast.expr, *more: ast.expr) -> ast.stmt:
        """`x.a[i] = v` becomes `x = set_item(v, x, path)`, as a JAX array is never changed."""
        path: list[ast.expr] = []
        while isinstance(target, ast.Subscript | ast.Attribute):
            if isinstance(target, ast.Subscript):
                path.insert(0, syntax.key(target.slice))
            else:
                # Python itself mangles the name, where that is due.
                probe = ast.Attribute(syntax.operator("attribute"), target.attr, ast.Load())
                path.insert(0, probe)
            target = target.value
        rebinds = isinstance(target, ast.Name) and target.id in self._assignable
        rebinds = rebinds and not isinstance(path[0], ast.Attribute)
        write = call(
            operator, value, target, ast.Tuple(path, ast.Load()), ast.Constant(rebinds), *more
        )
        if rebinds and isinstance(target, ast.Name):
            return syntax.assign(target.id, write)
        return ast.Expr(write)

    def visit_Expr(self, node: ast.Expr) -> Any:
        # As a statement, its two values need not be of one type.
        if isinstance(node.value, ast.IfExp):
            arms = (
                self.visit(syntax.on_line(ast.Expr(arm), arm.lineno))
                for arm in (node.value.body, node.value.orelse)
            )
            return ast.If(node.value.test, *([arm] for arm in arms))
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        message = syntax.thunk(node.msg or ast.Constant(f"assert {ast.unparse(node.test)}"))
        return ast.Assert(call("holds", call("truth", node.test), message), node.msg)

    def visit_Raise(self, node: ast.Raise) -> ast.stmt:
        return ast.Raise(call("raising", node.exc), node.cause) if node.exc else node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, syntax.on_line(ast.Expr(call("handling")), node.lineno))
        return node
