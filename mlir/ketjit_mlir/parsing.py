"""Reads IR from text."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import chlo, mhlo, sdy, stablehlo

from ketjit_mlir.errors import IRError
from ketjit_mlir.migration import migrate
from ketjit_mlir.verifier import verify

MOST_LEVELS = 1000
_TOKEN = re.compile(
    r""""(?:[^"\\\n]|\\.)*+" | //.* | -> | [<>]=
    | (?P<open>[(\[{<]) | (?P<close>[)\]}>]) | (?P<alias>[\#!][\w$.-]++) (?P<defined>\s*=)?""",
    re.VERBOSE,
)


def make_context() -> ir.Context:
    """A context with the dialects that JAX emits, and room for ours."""
    registry = ir.DialectRegistry()
    _jax_mlir_ext.register_dialects(registry)
    context = ir.Context()
    context.append_dialect_registry(registry)
    context.load_all_available_dialects()
    for dialect in (chlo, sdy, stablehlo):
        dialect.register_dialect(context)
    mhlo.register_mhlo_dialect(context)
    context.allow_unregistered_dialects = True
    return context


def _check_depth(text: str) -> None:
    """MLIR's parser and printer recurse, and would overflow the stack. Aliases nest too."""
    depth = deepest = 0
    aliases: dict[str, int] = {}
    defining = None
    for token in _TOKEN.finditer(text):
        reached = 0
        if token["open"]:
            depth = reached = depth + 1
        elif token["close"]:
            depth = max(depth - 1, 0)
        elif token["alias"] and token["defined"] and not depth:
            defining, deepest = token["alias"], 0
        elif token["alias"]:
            reached = depth + aliases.get(token["alias"], 0)
        deepest = max(deepest, reached)
        if defining:
            aliases[defining] = deepest
        if token["close"] and not depth:
            defining = None
        if reached > MOST_LEVELS:
            line = text.count("\n", 0, token.start()) + 1
            raise IRError(f"the IR is nested more than {MOST_LEVELS} levels deep", f"-:{line}")


@contextlib.contextmanager
def opened(text: str) -> Iterator[ir.Module]:
    """The module, migrated and verified, inside its context. A fault there is an `IRError` too."""
    _check_depth(text)
    with make_context(), ir.Location.unknown():
        try:
            module = ir.Module.parse(text)
            if not len(module.body.operations):
                raise IRError("the file holds no IR", "-:1")
            migrate(module)
            module.operation.verify()
            verify(module)
            yield module
        except ir.MLIRError as error:
            first = error.error_diagnostics[0]
            where = first.location
            known = isinstance(where, ir.FileLineColLoc)
            last = f"-:{text.rstrip().count(chr(10)) + 1}"  # The parser has no place for the end.
            site = f"{where.filename}:{where.start_line}" if known else last
            raise IRError(first.message.partition("\n")[0], site) from None
        except MemoryError:
            raise IRError("a constant is too large to read") from None
