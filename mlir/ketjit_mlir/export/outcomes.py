"""Integers that depend on measured bits, for a circuit that is being written out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ketjit_mlir.arithmetic import compute
from ketjit_mlir.export.flat import NeedsRuntime

_MOST_BITS = 12
_LONGEST_TEXT = 1 << 16

_TEXTS = {
    "add": "({0} + {1})",
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "and": "({0} & {1})",
    "or": "({0} | {1})",
    "xor": "({0} ^ {1})",
    "equal": "int({0} == {1})",
    "unequal": "int({0} != {1})",
    "less": "int({0} < {1})",
    "at_most": "int({0} <= {1})",
    "select": "(int({0} != 0) * {1} + int({0} == 0) * {2})",
    "copy": "{0}",
}


@dataclass(frozen=True, eq=False)
class Dependent:
    """For a few bits it has a `table` with an axis for each. It may have OpenQASM's `text` too.

    For more, it has that text, and the `function` of its `inputs` that the text spells out.
    """

    bits: tuple[int, ...]
    table: np.ndarray | None
    text: str
    function: str = ""
    inputs: tuple[Number, ...] = ()


Number = int | Dependent


def measured(bit: int) -> Dependent:
    return Dependent((bit,), np.array([0, 1], object), f"int(m[{bit}])")


def given(number: Number, known: Mapping[int, int]) -> Number:
    """The number where these bits have these values."""
    if isinstance(number, int) or number.table is None or known.keys().isdisjoint(number.bits):
        return number
    table = number.table[(*(known.get(bit, slice(None)) for bit in number.bits), ...)]
    return _reduced([bit for bit in number.bits if bit not in known], table, number.text)


def _reduced(bits: list[int], table: np.ndarray, text: str) -> Number:
    for axis in reversed(range(len(bits))):
        zero, one = (table[(*[slice(None)] * axis, k, ...)] for k in (0, 1))
        if np.array_equal(zero, one):
            table = zero
            del bits[axis]
    return Dependent(tuple(bits), table, text) if bits else int(table.item())


def mapped(function: Callable[..., int], *inputs: Number, text: str = "") -> Number:
    """Any function of numbers. Where they have too many bits, only its `text` is kept."""
    dependent = [x for x in inputs if isinstance(x, Dependent)]
    if not dependent:
        return function(*inputs)
    bits = sorted({bit for x in dependent for bit in x.bits})
    if len(bits) > _MOST_BITS or any(x.table is None for x in dependent):
        if not text:
            raise NeedsRuntime
        return Dependent((), None, text)
    tables = [
        x if isinstance(x, int) else np.asarray(x.table).reshape([1 + (k in x.bits) for k in bits])
        for x in inputs
    ]
    return _reduced(bits, np.frompyfunc(function, len(inputs), 1)(*tables), text)


def apply(function: str, *inputs: Number) -> Number:
    if len(plain := [x for x in inputs if isinstance(x, int)]) == len(inputs):
        return compute(function, *plain)
    if function == "select" and (isinstance(inputs[0], int) or inputs[1] is inputs[2]):
        return inputs[1] if inputs[0] else inputs[2]
    texts = [str(x) if isinstance(x, int) else x.text for x in inputs]
    form = _TEXTS.get(function, "")
    if function == "modulo" and isinstance(inputs[1], int) and inputs[1] > 0:
        form = "(({0} % {1} + {1}) % {1})"  # Whichever sign the reader's remainder has.
    text = form.format(*texts) if all(texts) and sum(map(len, texts)) < _LONGEST_TEXT else ""
    found = mapped(lambda *numbers: compute(function, *numbers), *inputs, text=text)
    is_wide = isinstance(found, Dependent) and found.table is None
    return Dependent((), None, text, function, inputs) if is_wide else found
