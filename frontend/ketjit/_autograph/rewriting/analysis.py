"""What malt does: it lowers `break`, `continue` and `return` to flags, and finds live variables."""

from __future__ import annotations

import ast
import itertools
from typing import Any

from malt.converters import break_statements, continue_statements, return_statements
from malt.core import converter
from malt.pyct import anno, cfg, qual_names, transformer
from malt.pyct.static_analysis import activity, liveness, reaching_fndefs

from ketjit._autograph import names
from ketjit._autograph.rewriting import syntax

_POSITION = ("lineno", "col_offset", "end_lineno", "end_col_offset")


class _Namer:
    def __init__(self) -> None:
        self._numbers = itertools.count(1)

    def new_symbol(self, root: str, reserved: Any) -> str:
        fixed = {"do_return": names.RETURNED, "retval_": names.RESULT}
        return fixed.get(root) or f"{names.FLAG}{root}{next(self._numbers)}"


def lower_jumps(function: ast.FunctionDef) -> None:
    """Leaves one `return`, at the end. The function must hold no other definition."""
    for node in ast.walk(function):
        if hasattr(node, "lineno"):
            # malt copies nodes, and of their positions it keeps only this annotation.
            anno.setanno(node, anno.Basic.ORIGIN, [getattr(node, name) for name in _POSITION])
    info = transformer.EntityInfo(function.name, "", "", (), {})
    context = transformer.Context(info, _Namer(), converter.ProgramContext(None))
    own = list(syntax.own_nodes(function.body))
    if any(isinstance(node, ast.Break | ast.Continue) or _has_else(node) for node in own):
        break_statements.transform(function, context)
        continue_statements.transform(function, context)
    if any(isinstance(node, ast.Return) and node is not function.body[-1] for node in own):
        function.body.insert(0, syntax.assign(names.RETURNED, ast.Constant(False)))
        if _can_end(function.body):
            function.body.append(ast.Return(ast.Constant(None)))
        return_statements.transform(function, context, default_to_null_return=False)
    _restore_positions(function, [function.lineno, 0, function.lineno, 0])

    graphs = cfg.build(function)
    qual_names.resolve(function)
    activity.resolve(function, context, None)
    reaching_fndefs.resolve(function, context, graphs)
    liveness.resolve(function, context, graphs)


def _has_else(node: ast.AST) -> bool:
    return isinstance(node, ast.For | ast.While) and bool(node.orelse)


def _can_end(body: list[ast.stmt]) -> bool:
    """False if these statements surely never run to their end."""
    match body[-1:]:
        case [ast.Return() | ast.Raise() | ast.While(test=ast.Constant(True))]:
            return False
        case [ast.If(body=then, orelse=otherwise)]:
            return _can_end(then) or _can_end(otherwise)
        case [ast.With(body=inner)]:
            return _can_end(inner)
    return True


def _restore_positions(node: ast.AST, position: list[int]) -> None:
    if "lineno" in node._attributes:
        line = position[0]
        position = anno.getanno(node, anno.Basic.ORIGIN, default=[line, 0, line, 0])
        vars(node).update(zip(_POSITION, position))
    for child in (*ast.iter_child_nodes(node), extra_test(node)):
        if child is not None:
            _restore_positions(child, position)


def extra_test(node: ast.AST) -> ast.expr | None:
    """What must hold for a `for` loop with jumps to go on."""
    return anno.getanno(node, anno.Basic.EXTRA_LOOP_TEST, default=None)


def live_after(node: ast.stmt) -> set[str]:
    return set(map(str, anno.getanno(node, anno.Static.LIVE_VARS_OUT)))


def live_before(node: ast.stmt) -> set[str]:
    return set(map(str, anno.getanno(node, anno.Static.LIVE_VARS_IN)))
