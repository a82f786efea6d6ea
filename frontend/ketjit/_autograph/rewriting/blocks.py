"""Turns the bodies of `if`, `for` and `while` into functions, and hands them to an operator.

Every variable stays one cell of the user's function, which those functions declare `nonlocal`. So
on plain values the code does what it did, and liveness only decides what a traced block carries.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ketjit._autograph import names
from ketjit._autograph.rewriting import analysis, syntax
from ketjit._autograph.rewriting.statements import Declaration
from ketjit._autograph.rewriting.syntax import call, load

_BLOCKS = (ast.If, ast.For, ast.While)
_UPDATES = ("update", "set_item", "update_item")


def outline(function: ast.FunctionDef, declarations: Sequence[Declaration]) -> None:
    if not any(isinstance(node, _BLOCKS) for node in syntax.own_nodes(function.body)):
        return
    hidden = _Hidden()
    hidden.generic_visit(function)
    ast.fix_missing_locations(function)
    analysis.lower_jumps(function)
    outliner = _Outliner(function, declarations)
    outliner.generic_visit(function)
    # A bare annotation makes a name local, though only the outlined functions assign it.
    function.body[:0] = [
        ast.AnnAssign(ast.Name(name, ast.Store()), ast.Constant(...), None, 1)
        for name in sorted(outliner.shared - outliner.declared)
    ]
    _Shown(hidden.definitions).generic_visit(function)


class _Hidden(ast.NodeTransformer):
    """Replaces each inner definition, which is rewritten apart, with what it reads and binds."""

    def __init__(self) -> None:
        self.definitions: list[ast.stmt] = []

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, syntax.DEFINITIONS):
            return self.generic_visit(node)
        self.definitions.append(node)
        reads = map(load, sorted(_free(node)))
        stand_in = call("definition", ast.Constant(len(self.definitions) - 1), *reads)
        return syntax.on_line(syntax.assign(node.name, stand_in), node.lineno)


class _Shown(ast.NodeTransformer):
    def __init__(self, definitions: list[ast.stmt]) -> None:
        self._definitions = definitions

    def visit_Assign(self, node: Any) -> ast.stmt:
        if syntax.operator_name(node.value) == "definition":
            return self._definitions[node.value.args[0].value]
        return node


def _free(node: ast.AST) -> set[str]:
    """The names that a definition or a lambda may read from the scope around it."""
    if not isinstance(node, ast.FunctionDef | ast.Lambda):
        return syntax.mentioned(node)
    body = node.body if isinstance(node.body, list) else [node.body]
    own = {argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
    outer = {name for n in ast.walk(node) if isinstance(n, ast.Nonlocal) for name in n.names}
    header = [node.args, *getattr(node, "decorator_list", ())]
    inside = set().union(*map(syntax.mentioned, body)) - own - set(_bound(body))
    return inside.union(outer, *map(syntax.mentioned, header))


def _bound(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """The names that these statements bind in their own scope."""
    for node in nodes:
        match node:
            case ast.Name(name, ast.Store() | ast.Del()):
                yield name
            case ast.alias(name, alias):
                yield alias or name.partition(".")[0]
            case ast.comprehension():
                yield from _bound([node.iter, *node.ifs])
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.ExceptHandler(name=str(name)):
                yield name
                yield from _bound(node.body)
            case ast.Lambda():
                pass
            case _:
                yield from _bound(ast.iter_child_nodes(node))


class _Outliner(ast.NodeTransformer):
    def __init__(self, function: ast.FunctionDef, declarations: Sequence[Declaration]) -> None:
        self.declared = {name for declaration in declarations for name in declaration.names}
        self.shared: set[str] = set()
        self._globals = {n for d in declarations if isinstance(d, ast.Global) for n in d.names}
        self._numbers = itertools.count(1)
        # A closure may read a variable at any later time, which liveness does not see.
        self._closures = [
            (node, _free(node))
            for node in syntax.own_nodes(function.body)
            if isinstance(node, ast.Lambda | ast.GeneratorExp)
            or syntax.operator_name(node) == "definition"
        ]

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        bound, variables = self._variables(node, node.body + node.orelse, analysis.live_after(node))
        options = []
        match node.test:
            case ast.UnaryOp(ast.Not(), ast.Name(flag)) if flag.startswith(names.FLAG):
                options.append(ast.keyword("guard", ast.Constant(flag)))
        self.generic_visit(node)
        then = self._function("then", bound, node.body)
        otherwise = self._function("else", bound, node.orelse)
        run = call(
            "if_", call("truth", node.test), load(then.name), load(otherwise.name), variables
        )
        run.keywords = options
        return self._placed(node, then, otherwise, ast.Expr(run))

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        # A traced loop runs the test at the end of an iteration, and carries what that binds.
        live = analysis.live_before(node) | analysis.live_after(node) | set(_bound([node.test]))
        bound, variables = self._variables(node, [node.test, *node.body], live)
        self.generic_visit(node)
        test = self._function("test", bound, [ast.Return(call("truth", node.test))])
        body = self._function("body", bound, node.body)
        run = call("while_", load(test.name), load(body.name), variables)
        return self._placed(node, test, body, ast.Expr(run))

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        test = analysis.extra_test(node) or ast.Constant(True)
        live = analysis.live_before(node) | analysis.live_after(node) | syntax.mentioned(test)
        bound, variables = self._variables(node, [node.target, *node.body], live)
        self.generic_visit(node)
        item = f"{names.PREFIX}item"
        statements = [ast.Assign([node.target], load(item)), *node.body]
        body = self._function("body", bound, statements, item)
        goes_on = syntax.thunk(call("truth", test)) if analysis.extra_test(node) else None
        items = call("items", node.iter)
        run = call("for_", items, goes_on or ast.Constant(None), load(body.name), variables)
        return self._placed(node, body, ast.Expr(run))

    def _variables(
        self, block: ast.stmt, parts: Sequence[ast.AST], live: set[str]
    ) -> tuple[set[str], ast.expr]:
        """The names that a block binds, and the `Variables` that describes them."""
        bindings = list(_bound(parts))
        bound = set(bindings)
        inside = set(ast.walk(block))
        live = live.union(*(free for node, free in self._closures if node not in inside))
        for node in syntax.own_nodes(parts):
            if isinstance(node, ast.Assign) and syntax.operator_name(node.value) in _UPDATES:
                bindings.remove(*_bound(node.targets))
        own = bound - self.declared
        groups = (own & live & set(bindings), own & live - set(bindings), own - live)
        self.shared |= bound
        return bound, call("Variables", *(ast.Constant(" ".join(sorted(g))) for g in groups))

    def _function(
        self, role: str, bound: set[str], body: list[ast.stmt], *arguments: str
    ) -> ast.FunctionDef:
        header: list[ast.stmt] = []
        if bound & self._globals:
            header.append(ast.Global(sorted(bound & self._globals)))
        if bound - self._globals:
            header.append(ast.Nonlocal(sorted(bound - self._globals)))
        name = f"{names.PREFIX}{role}_{next(self._numbers)}"
        return syntax.define(name, syntax.parameters(*arguments), header + (body or [ast.Pass()]))

    def _placed(self, block: ast.stmt, *statements: ast.stmt) -> list[ast.stmt]:
        return [syntax.on_line(statement, block.lineno) for statement in statements]
