"""`measure`, and the bit that it returns."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import pennylane as qml

from ketjit._base.errors import CompileError, located
from ketjit._base.tracing_state import is_tracing
from ketjit._base.wrappers import Function
from ketjit._capture.builder import Marker
from ketjit._capture.queue import (
    current_target,
    pennylane_is_queuing,
    plain_pennylane,
    recording_is_stopped,
)
from ketjit._compat import jax_internals, pennylane_internals
from ketjit._operators.markers import new_outcome
from ketjit._operators.parities import measure_word


class _Bit(jax_internals.Tracer):
    """A traced bool that counts as 0 or 1 in arithmetic, as PennyLane's measurement values do.

    For JAX's bools `a + b` is `a | b`, and for its integers `~a` is never false.
    """

    __slots__ = ()
    __module__ = jax_internals.Tracer.__module__  # PennyLane tells an array's library by this.


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda self, *others: getattr(self.astype(int), name)(*others)


def _logic(name: str) -> Callable[..., Any]:
    return lambda self, *others: as_bit(getattr(jax_internals.Tracer, name)(self, *others))


for _name in "add radd sub rsub mul rmul neg pow rpow mod floordiv lshift rshift".split():
    setattr(_Bit, f"__{_name}__", _arithmetic(f"__{_name}__"))
for _name in "invert and rand or ror xor rxor eq ne lt le gt ge".split():
    setattr(_Bit, f"__{_name}__", _logic(f"__{_name}__"))


def as_bit(value: Any) -> Any:
    """Gives a traced bool inside a QNode the arithmetic of a measured bit."""
    plain = type(value) is jax_internals.Tracer and value.dtype == bool and not value.shape
    return jax_internals.retype(value, _Bit) if plain and current_target() else value


def measure(wires: Any, reset: bool = False, postselect: int | None = None) -> Any:
    """Measures one wire in the middle of a circuit, and returns the bit.

    With `reset` the wire is left in |0>. With `postselect` only runs with that outcome count.
    """
    if not is_tracing() or pennylane_is_queuing() or recording_is_stopped():
        return pennylane_internals.plain_measure(wires, reset=reset, postselect=postselect)
    if current_target() is None:
        raise CompileError(
            located("measure is outside a QNode, where there is nothing to measure.")
        )
    labels = list(qml.wires.Wires(wires))
    if len(labels) != 1:
        raise ValueError(located(f"measure takes one wire, but was given {len(labels)}."))
    if postselect not in (None, 0, 1):
        raise ValueError(located(f"measure can postselect on 0 or 1, not on {postselect!r}."))
    chosen = None if postselect is None else operator.index(postselect)
    outcome, bit = new_outcome()
    Marker("measure", labels, lambda b: b.measure(labels[0], bool(reset), chosen, outcome))
    return as_bit(bit)


def pauli_measure(
    plain: Function, pauli_word: str, wires: Any, postselect: int | None = None
) -> Any:
    """`qml.pauli_measure`, which gives a traced bit like `measure` while a QNode is traced."""
    if current_target() is None or recording_is_stopped():
        return plain(pauli_word, wires, postselect)
    with plain_pennylane():
        labels = list(qml.ops.PauliMeasure(pauli_word, wires).wires)
    if not labels or postselect not in (None, 0, 1):
        raise ValueError(located("pauli_measure needs a wire, and can postselect only on 0 or 1."))
    chosen = None if postselect is None else operator.index(postselect)
    outcome, bit = new_outcome()
    Marker("measure", labels, functools.partial(measure_word, pauli_word, labels, chosen, outcome))
    return as_bit(bit)
