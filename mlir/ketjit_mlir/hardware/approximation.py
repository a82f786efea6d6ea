"""Clifford and T gates for RZ, by Ross and Selinger's algorithm. Each answer is checked."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

import numpy as np

from ketjit_mlir.hardware import borrowed, steps
from ketjit_mlir.hardware.steps import Rule, Shape, step
from ketjit_mlir.optional import optional_module

# PennyLane searches in double precision, and finds nothing finer.
_FINEST_OF_PENNYLANE = 1e-7
_EIGHTH = math.pi / 4
_LETTERS = {"H": "Hadamard", "S": "S", "T": "T", "X": "PauliX"}
_ROUNDING = 1e-14  # Of the product of the gates.


class NoApproximation(Exception):
    pass


@functools.lru_cache(maxsize=1 << 14)
def approximate(angle: float, precision: float) -> Rule:
    """They are within the precision in the operator norm. The last is a `GlobalPhase`."""
    wanted = steps.matrix_of(Shape("RZ", 1), angle)
    for rule in _candidates(math.remainder(angle, 2 * math.pi), precision):
        made = steps.product(rule, 1)
        phase = steps.phase_between(made, wanted)
        if np.linalg.norm(made * np.exp(-1j * phase) - wanted, 2) <= precision + _ROUNDING:
            return (*rule, step("GlobalPhase", offset=phase))
    raise NoApproximation(f"no Clifford and T gates were found for RZ({angle!r}) to {precision:g}.")


def _candidates(angle: float, precision: float) -> Iterator[Rule]:
    yield (step("T", 0),) * (round(angle / _EIGHTH) % 8)
    if precision < _FINEST_OF_PENNYLANE:
        yield _from_pygridsynth(angle, precision)
    elif angle < 0:  # Most rotations come with their inverses, and one search serves both.
        yield steps.inverse(approximate(-angle, precision)[:-1])
    else:
        # Its search misses now and then, but not for each of these angles.
        for eighths in range(4):
            found = borrowed.ross_selinger(angle - eighths * _EIGHTH, precision)
            yield (*found, *[step("T", 0)] * eighths)


def _from_pygridsynth(angle: float, precision: float) -> Rule:
    user = f"a precision below {_FINEST_OF_PENNYLANE:g}"
    try:
        gridsynth = optional_module("pygridsynth.gridsynth", user)
        number = optional_module("mpmath", user).mpf
    except ImportError as error:
        raise NoApproximation(str(error)) from None
    word = gridsynth.gridsynth_gates(number(angle), number(precision))
    return tuple(step(_LETTERS[letter], 0) for letter in reversed(word) if letter != "W")
