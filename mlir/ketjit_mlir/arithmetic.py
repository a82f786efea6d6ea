"""What the functions of `quantum.compute` give."""

from __future__ import annotations

import operator
from collections.abc import Callable

_HALF = 1 << 63

_FUNCTIONS: dict[str, Callable[..., int]] = {
    "copy": int,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": lambda a, b: a // b if b else 0,
    "modulo": lambda a, b: a % b if b else 0,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shift_left": lambda a, b: a << b if 0 <= b < 64 else 0,
    "shift_right": lambda a, b: a >> (b if 0 <= b < 64 else 63),
    "min": min,
    "max": max,
    "equal": operator.eq,
    "unequal": operator.ne,
    "less": operator.lt,
    "at_most": operator.le,
    "select": lambda test, a, b: a if test else b,
}


def compute(function: str, *inputs: int) -> int:
    return (_FUNCTIONS[function](*inputs) + _HALF) % (2 * _HALF) - _HALF
