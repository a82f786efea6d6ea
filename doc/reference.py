"""Writes api.md from the docstrings and gates.md from the gate table."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import ketjit
from ketjit_mlir.gates import GATES, GateInfo, Kind

_NOTICE = "<!-- `make reference` writes this page. -->"
# The last three are fields of a `Gate` that a user's pass has no use for.
_UNLISTED = "self", "site", "words", "proportions"
_PARAMETERS = {
    Kind.FIXED: "",
    Kind.ROTATION: "an angle",
    Kind.PAULI: "an angle",
    Kind.MATRIX: "a matrix",
    Kind.DIAGONAL: "a diagonal",
    Kind.BASIS: "bits",
    Kind.PREPARE: "amplitudes",
    Kind.CHANNEL: "Kraus matrices",
}


def _signature(item: Any) -> str:
    if not callable(item) or (inspect.isclass(item) and issubclass(item, Exception)):
        return ""
    parameters = inspect.signature(item).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name not in _UNLISTED]
    return str(inspect.Signature(bare))


def _entry(name: str, item: Any, signature: str) -> Iterator[str]:
    text = inspect.getdoc(item) or ""
    summary, _, arguments = text.partition("Args:\n")
    yield f"### `{name}{signature}`"
    yield summary.strip()
    if arguments:
        yield re.sub(r"(?m)^([\w*]+):", r"- `\1`:", textwrap.dedent(arguments)).replace(
            "    ", "  "
        )


def _module(module: ModuleType) -> Iterator[str]:
    yield f"## {module.__name__}"
    for name in sorted(module.__all__, key=str.lower):
        item = getattr(module, name)
        if inspect.ismodule(item):
            continue
        # Users get these from ketjit, and do not build them.
        given = name in ("QJIT", "Constants")
        yield from _entry(name, item, "" if given else _signature(item))
        for member, value in vars(item).items() if inspect.isclass(item) else ():
            documented = inspect.isfunction(value) or isinstance(value, property | staticmethod)
            if documented and not member.startswith("_") and value.__doc__:
                yield from _entry(f"{name}.{member}", value, _signature(value))


def api() -> str:
    modules = ketjit, ketjit.debug, ketjit.multiobjective, ketjit.passes, ketjit.runtime
    parts = ["# API reference", _NOTICE, *(part for module in modules for part in _module(module))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _row(gate: GateInfo) -> str:
    terms = (len(gate.shift_rule(c)) for c in (False, True)) if gate.has_angle else ()
    cells = [
        f"`{gate.name}`",
        "any" if gate.wires is None else str(gate.wires),
        _PARAMETERS[gate.kind],
        "yes" * gate.is_diagonal,
        "yes" * gate.is_own_inverse,
        ", ".join(map(str, terms)),
    ]
    return f"| {' | '.join(cells)} |"


def gates() -> str:
    return f"""# Gate reference

{_NOTICE}

These gates reach the runtime as they are, with any controls and inverted or not. Names and matrices
are PennyLane's. Other operators are decomposed into them, except PennyLane's named channels,
[evolutions](dynamics.md#exact-evolution) and [fermionic excitations](chemistry.md), which the
built-in simulators take whole. The last column counts the runs of the parameter-shift rule, without
controls and with them.

| gate | wires | parameters | diagonal | its own inverse | shifts |
|---|---|---|---|---|---|
{chr(10).join(map(_row, GATES.values()))}
"""


PAGES = {"api.md": api, "gates.md": gates}

if __name__ == "__main__":
    for file, write in PAGES.items():
        (Path(__file__).parent / file).write_text(write(), encoding="utf-8")
