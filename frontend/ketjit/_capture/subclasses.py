"""Tells a user's own operators and measurements from the PennyLane classes that they extend."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Iterator
from typing import Any

import pennylane as qml

MATRIX = "matrix", "compute_matrix", "sparse_matrix", "compute_sparse_matrix"
DECOMPOSITION = "decomposition", "compute_decomposition"
SPECTRUM = "eigvals", "compute_eigvals", "diagonalizing_gates", "compute_diagonalizing_gates"


def is_library_class(cls: type) -> bool:
    return cls.__module__.partition(".")[0] in ("pennylane", "pennylane_lightning", "ketjit")


@functools.lru_cache(maxsize=1024)
def _own_classes(cls: type) -> tuple[type, ...]:
    return tuple(itertools.takewhile(lambda base: not is_library_class(base), cls.__mro__))


def library_class(obj: Any) -> type:
    """The object's class, or the nearest of PennyLane's among its bases."""
    cls: type = type(obj)
    return cls.__mro__[min(len(_own_classes(cls)), len(cls.__mro__) - 1)]


def definer(obj: Any, *names: str) -> int | None:
    """How far up among the user's own classes one of these is defined, if at all."""
    cls: type = type(obj)
    places = (k for k, own in enumerate(_own_classes(cls)) if any(n in vars(own) for n in names))
    return next(places, None)


def overrides(obj: Any, *names: str) -> bool:
    return definer(obj, *names) is not None


def parts_of(op: Any) -> Iterator[Any]:
    """The operator, and those of which it is a sum, a product, a power or the like."""
    yield op
    if isinstance(op, qml.ops.CompositeOp):
        for operand in op.operands:
            yield from parts_of(operand)
    elif isinstance(op, qml.ops.SymbolicOp):
        yield from parts_of(op.base)


def one_of_each_class(op: Any) -> list[Any]:
    """Among `parts_of(op)`. A Hamiltonian has thousands of parts, but only a few classes."""
    found: dict[type, Any] = {}
    level = [op]
    while level:
        members = dict(zip(map(type, level), level))
        found |= members
        sums = {cls for cls in members if issubclass(cls, qml.ops.CompositeOp)}
        wrappers = {cls for cls in members if issubclass(cls, qml.ops.SymbolicOp)}
        bases = [x.base for x in level if type(x) in wrappers]
        level = [*bases, *(operand for x in level if type(x) in sums for operand in x.operands)]
    return list(found.values())


def is_redefined(op: Any) -> bool:
    """Whether what the operator inherits, such as its Pauli words, may no longer describe it."""
    return overrides(op, *MATRIX, *SPECTRUM)


# Each step of a measurement asks about the same Hamiltonian. An operator's own hash is too slow.
_plain_sums: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def _has_a_redefined_part(op: Any) -> bool:
    if id(op) in _plain_sums:
        return False
    found = any(map(is_redefined, one_of_each_class(op)))
    if not found and isinstance(op, qml.ops.Sum):
        _plain_sums[id(op)] = op
    return found


def pauli_rep(op: Any) -> Any:
    """The operator's Pauli words, unless a part of it has a matrix of its own."""
    words = op.pauli_rep
    return None if words is None or _has_a_redefined_part(op) else words
