"""Refuses to look a traced value up in a set or a dict, where it would silently match nothing.

JAX's tracers have no hash, but PennyLane gives them one, by identity, so that they can be wires.
"""

from __future__ import annotations

import dis
import sys
from typing import Any, NoReturn

from ketjit._base.errors import is_library_frame, located
from ketjit._base.tracing_state import is_tracing
from ketjit._capture.target import NeedsUnrolling

# Making a dict looks nothing up, and `PauliWord({wire: "X"})` needs one.
_MAKING_A_DICT = {dis.opmap[name] for name in ("BUILD_MAP", "MAP_ADD", "STORE_SUBSCR")}


def checked_hash(tracer: Any) -> int:
    frame = sys._getframe(1)
    by_user = not is_library_frame(frame) and is_tracing()
    if by_user and frame.f_code.co_code[frame.f_lasti] not in _MAKING_A_DICT:
        refuse_lookup()
    return object.__hash__(tracer)


def refuse_lookup() -> NoReturn:
    message = (
        "a traced value cannot be looked up in a set or a dict, since it is known only at run "
        "time. Index an array with it, or compare it with ==."
    )
    raise NeedsUnrolling(located(message))
