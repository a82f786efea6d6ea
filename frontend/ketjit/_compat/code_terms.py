"""What a function's bytecode mentions, as far as that is the same in every version of Python."""

from __future__ import annotations

import dis
from types import CodeType

_CONSTANTS = "LOAD_CONST", "RETURN_CONST", "LOAD_SMALL_INT"


def terms_of(code: CodeType) -> set[object]:
    """Its global names and attributes, its numbers and strings, and its operators."""
    terms: set[object] = set(code.co_names)
    for step in dis.get_instructions(code):
        if step.opname in _CONSTANTS and isinstance(step.argval, CodeType):
            terms |= terms_of(step.argval)
        elif step.opname in _CONSTANTS and isinstance(step.argval, int | float | complex | str):
            terms.add(step.argval)
        elif step.opname == "BINARY_OP" and step.argrepr != "[]":
            terms.add(step.argrepr)
        elif step.opname in ("COMPARE_OP", "UNARY_NEGATIVE"):
            terms.add(step.argval or "-")
    return terms
