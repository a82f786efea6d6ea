"""Refuses to look a traced value up in a set or a dict, where it would silently match nothing.

JAX's tracers have no hash, but PennyLane gives them one, by identity, so that they can be wires.
"""

from __future__ import annotations

from types import FrameType
from typing import NoReturn

from ketjit._base.errors import is_library_frame, located
from ketjit._capture.target import NeedsUnrolling
from ketjit._compat.bytecode import is_making_a_dict


def check_hash(frame: FrameType) -> None:
    """Refuses, unless this frame may have the hash of a tracer."""
    # Making a dict looks nothing up, and `PauliWord({wire: "X"})` needs one.
    if not is_library_frame(frame) and not is_making_a_dict(frame):
        refuse_lookup()


def refuse_lookup() -> NoReturn:
    message = (
        "a traced value cannot be looked up in a set or a dict, since it is known only at run "
        "time. Index an array with it, or compare it with ==."
    )
    raise NeedsUnrolling(located(message))
