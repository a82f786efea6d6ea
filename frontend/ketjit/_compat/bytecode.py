"""What the user's code is doing at this moment, which only its bytecode tells."""

from __future__ import annotations

import dis
import itertools
from types import FrameType

_MAKING_A_DICT = {dis.opmap[name] for name in ("BUILD_MAP", "MAP_ADD", "STORE_SUBSCR")}


def is_making_a_dict(frame: FrameType) -> bool:
    return frame.f_code.co_code[frame.f_lasti] in _MAKING_A_DICT


def drops_the_result(frame: FrameType) -> bool:
    """Whether the call that the frame is making is a statement by itself."""
    rest = (dis.opname[op] for op in frame.f_code.co_code[frame.f_lasti :: 2])
    names = list(itertools.islice((name for name in rest if name != "CACHE"), 3))
    # Python 3.11 makes a call in two instructions. A frame may also stand on its call's cache.
    calls = len(list(itertools.takewhile(lambda name: "CALL" in name, names)))
    return calls <= 1 + (names[0] == "PRECALL") and names[calls:][:1] == ["POP_TOP"]
