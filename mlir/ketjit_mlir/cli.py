"""`ketjit-opt`: reads IR, verifies it, runs passes and prints the result."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from ketjit_mlir import circuits
from ketjit_mlir.errors import IRError
from ketjit_mlir.hardware.machine import Machine, is_usable, set_machine
from ketjit_mlir.parsing import MOST_LEVELS, opened
from ketjit_mlir.passes import PASSES
from ketjit_mlir.verifier import verify


def optimise(
    text: str,
    passes: Sequence[str] = (),
    *,
    locations: bool = False,
    target: Machine | None = None,
) -> str:
    """The IR after the named passes. In an IRError, the file `-` stands for the text."""
    with opened(text) as module:
        if target:
            for circuit in circuits.circuits(module).values():
                set_machine(circuit, target)
            verify(module)
        for name in passes:
            PASSES[name].apply(module)
            module.operation.verify()
            verify(module)
        return str(module.operation.get_asm(enable_debug_info=locations))


def _optimise_file(
    text: str, passes: Sequence[str], locations: bool, target: Machine | None
) -> str:
    """A fault is blamed on a line of the text, even where its op names a line of the source."""
    try:
        return optimise(text, passes, locations=locations, target=target)
    except IRError as error:
        if not error.site.startswith("-:"):
            optimise(re.sub(r"(?<!=) loc\((#loc\d*|unknown)\)", "", text), passes, target=target)
        raise


def _decode(data: bytes) -> str:
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise IRError("the file is not UTF-8 text", f"-:{line}") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _pairs(text: str) -> tuple[tuple[int, ...], ...]:
    if not re.fullmatch(r"\d{1,5}-\d{1,5}(,\d{1,5}-\d{1,5})*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is no list of pairs such as 0-1,1-2")
    return tuple(tuple(map(int, pair.split("-"))) for pair in text.split(","))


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
    parser.add_argument("--gates", help="gives each circuit a target with these, as in RZ,SX,CZ")
    parser.add_argument("--coupling", type=_pairs, help="the target's pairs, as in 0-1,1-2")
    parser.add_argument("--precision", type=float, help="the target's error for each rotation")
    options = parser.parse_args(argv)
    given = {x: value for x in ("coupling", "precision") if (value := vars(options)[x]) is not None}
    if given and not options.gates:
        parser.error("--coupling and --precision need --gates")
    target = Machine(tuple(options.gates.split(",")), **given) if options.gates else None
    if target and (unknown := [name for name in target.gates if not is_usable(name)]):
        parser.error(f"unknown gate name {unknown[0]!r}")
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 8 * MOST_LEVELS))
    try:
        data = sys.stdin.buffer.read() if options.file == "-" else Path(options.file).read_bytes()
        result = _optimise_file(_decode(data), options.passes, options.locations, target)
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
