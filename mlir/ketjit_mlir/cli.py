"""`ketjit-opt`: reads IR, verifies it, runs passes and prints the result."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import chlo, mhlo, sdy, stablehlo

from ketjit_mlir.errors import IRError
from ketjit_mlir.migration import migrate
from ketjit_mlir.passes import PASSES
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


def optimise(text: str, passes: Sequence[str] = (), *, locations: bool = False) -> str:
    """The IR after the named passes. In an IRError, the file `-` stands for the text."""
    _check_depth(text)
    with make_context(), ir.Location.unknown():
        try:
            module = ir.Module.parse(text)
            if not len(module.body.operations):
                raise IRError("the file holds no IR", "-:1")
            migrate(module)
            module.operation.verify()
            verify(module)
            for name in passes:
                PASSES[name].apply(module)
                module.operation.verify()
                verify(module)
        except ir.MLIRError as error:
            first = error.error_diagnostics[0]
            where = first.location
            known = isinstance(where, ir.FileLineColLoc)
            last = f"-:{text.rstrip().count(chr(10)) + 1}"  # The parser has no place for the end.
            site = f"{where.filename}:{where.start_line}" if known else last
            raise IRError(first.message.partition("\n")[0], site) from None
        except MemoryError:
            raise IRError("a constant is too large to read") from None
        return str(module.operation.get_asm(enable_debug_info=locations))


def _optimise_file(text: str, passes: Sequence[str], locations: bool) -> str:
    """A fault is blamed on a line of the text, even where its op names a line of the source."""
    try:
        return optimise(text, passes, locations=locations)
    except IRError as error:
        if not error.site.startswith("-:"):
            optimise(re.sub(r"(?<!=) loc\((#loc\d*|unknown)\)", "", text), passes)
        raise


def _decode(data: bytes) -> str:
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise IRError("the file is not UTF-8 text", f"-:{line}") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="ketjit-opt", description=__doc__)
    parser.add_argument("file", help="a file of IR, or - for standard input")
    parser.add_argument(
        "--pass",
        dest="passes",
        action="append",
        default=[],
        choices=PASSES,
        help="a pass to run; repeat it to run several, in order",
    )
    parser.add_argument("--locations", action="store_true", help="print source locations")
    options = parser.parse_args(argv)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 8 * MOST_LEVELS))
    try:
        data = sys.stdin.buffer.read() if options.file == "-" else Path(options.file).read_bytes()
        result = _optimise_file(_decode(data), options.passes, options.locations)
    except OSError as error:
        print(f"ketjit-opt: {options.file}: {error.strerror}", file=sys.stderr)
        return 1
    except IRError as error:
        message = str(error)
        message = message[1:] if error.site.startswith("-:") else f": {message}"
        print(f"ketjit-opt: {options.file}{message}", file=sys.stderr)
        return 1
    sys.stdout.buffer.write(result.encode())
    return 0


if __name__ == "__main__":
    sys.exit(main())
