"""Angles as sums of a constant and of places, and gates as shapes with such an angle."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ketjit_mlir.dialects.attributes import Integer, Ref
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.hardware.steps import HAVE_INVERSES, Shape

_ROUNDING = 1e-15


class Angle(NamedTuple):
    constant: float = 0.0
    terms: tuple[tuple[float, Ref], ...] = ()

    def times(self, slope: float, offset: float = 0.0) -> Angle:
        terms = tuple((slope * scale, ref) for scale, ref in self.terms) if slope else ()
        return Angle(slope * self.constant + offset, terms)

    @property
    def is_zero(self) -> bool:
        return not self.terms and abs(self.constant) < _ROUNDING


def total(angles: Iterable[Angle]) -> Angle:
    constant, scales = 0.0, dict[Ref, float]()
    for angle in angles:
        constant += angle.constant
        for scale, ref in angle.terms:
            scales[ref] = scales.get(ref, 0.0) + scale
    return Angle(constant, tuple((scale, ref) for ref, scale in scales.items() if scale))


class Pool:
    """The constants of one bind, which may grow."""

    def __init__(self, values: Iterable[float] = ()) -> None:
        self.values = list(values)
        self._places: dict[tuple[float, ...], Ref] = {}

    def add(self, *values: float) -> Ref:
        if values not in self._places:
            self._places[values] = Ref(0, len(self.values))
            self.values += values
        return self._places[values]

    def angle(self, gate: Gate) -> Angle:
        """A constant that is not finite stays a place, so that it still spoils the results."""
        constant, terms = 0.0, []
        for scale, ref in gate.terms if gate.info.has_angle else ():
            scale = -scale if gate.inverted else scale
            if ref.bank or ref.stride or not math.isfinite(self.values[ref.offset]):
                terms.append((float(scale), ref))
            else:
                constant += scale * self.values[ref.offset]
        return Angle(constant, tuple(terms))

    def entries(self, gate: Gate) -> np.ndarray | None:
        """The complex numbers of a matrix, a diagonal or a state, if they are constants."""
        (ref,), size = gate.params, gate.info.reals(len(gate.wires))
        if ref.bank or ref.stride:
            return None
        return np.array(self.values[ref.offset : ref.offset + size]).view(complex)

    def with_angle(self, gate: Gate, angle: Angle) -> Gate:
        return gate.replace(inverted=False, signs=(), **self._fields(angle))

    def gate(self, shape: Shape, wires: Sequence[Integer], angle: Angle | None, site: str) -> Gate:
        fields = {} if angle is None else self._fields(angle)
        name, _, digits, inverted, _ = shape
        return Gate(name, tuple(wires), digits=digits, inverted=inverted, **fields, site=site)

    def _fields(self, angle: Angle) -> dict[str, Any]:
        if not angle.terms:
            return {"params": (self.add(angle.constant),), "scales": ()}
        own = [(1.0, self.add(angle.constant))] if abs(angle.constant) >= _ROUNDING else []
        scales, params = zip(*angle.terms, *own)
        return {"params": params, "scales": scales if set(scales) != {1} else ()}


def shape_of(gate: Gate) -> Shape:
    """Without its controls. Its digits are not computed."""
    letters = tuple(digit for digit in gate.digits if isinstance(digit, int))
    return Shape(gate.name, len(gate.wires), letters, gate.inverted and gate.name in HAVE_INVERSES)
