"""Traced wires of one operator that may be the same wire.

PennyLane tells tracers apart by identity. So `X(i) @ X(i + 1) + Z(i + 1)` has three wires, and its
two words seem to commute.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np
import pennylane as qml
from jax.extend import core
from pennylane.operation import Operator

from ketjit._base.jaxpr_tools import is_traced, is_vectorisable
from ketjit._capture import copies
from ketjit._capture.builder import Builder
from ketjit_mlir.dialects.quantum import Check
from ketjit_mlir.gates import EVOLUTION

_DEEPEST = 50  # Of the equations behind a wire.


def twins(wires: Iterable[Hashable]) -> dict[Hashable, Hashable]:
    """For each traced wire that is computed just as an earlier one is, that earlier one."""
    traced = list(filter(is_traced, wires))
    if len(traced) < 2:
        return {}
    formulas: dict[Hashable, int] = {}
    numbers: dict[int, int] = {}

    def formula(value: Hashable, depth: int) -> Hashable:
        atom, eqn = getattr(value, "val", None), getattr(value, "parent", None)
        if isinstance(atom, core.Literal):
            return atom.aval, np.asarray(atom.val).tobytes()
        if eqn is None or depth > _DEEPEST or not is_vectorisable(eqn):
            return id(value if atom is None else atom)
        inputs = tuple(number(x, depth + 1) for x in eqn.in_tracers)
        return eqn.primitive, tuple(eqn.params.items()), inputs, eqn.outvars.index(atom)

    def number(value: Hashable, depth: int) -> int:
        if id(value) not in numbers:
            numbers[id(value)] = formulas.setdefault(formula(value, depth), len(formulas))
        return numbers[id(value)]

    firsts: dict[int, Hashable] = {}
    pairs = [(wire, firsts.setdefault(number(wire, 0), wire)) for wire in traced]
    return {wire: first for wire, first in pairs if first is not wire}


def joined(op: Operator, same: dict[Hashable, Hashable]) -> Operator:
    """The operator with those wires replaced. `map_wires` would lose a letter where two meet."""
    if not same or not any(wire in same for wire in op.wires):
        return op
    kind = type(op)
    if kind in (qml.ops.Sum, qml.ops.LinearCombination, qml.ops.Prod):
        make = qml.ops.Prod if kind is qml.ops.Prod else qml.ops.Sum
        return make(*(joined(operand, same) for operand in op.operands))
    if kind is qml.ops.SProd:
        return qml.ops.SProd(op.scalar, joined(op.base, same))
    if kind is qml.ops.Evolution:
        return qml.ops.Evolution(joined(op.base, same), op.param)
    if kind is qml.ops.Exp:
        return qml.ops.Exp(joined(op.base, same), op.coeff)
    if isinstance(op, qml.ops.Pow):
        return qml.ops.Pow(joined(op.base, same), op.z)
    if isinstance(op, qml.ops.Adjoint):
        return qml.ops.Adjoint(joined(op.base, same))
    stay_apart = len({same.get(wire, wire) for wire in op.wires}) == len(op.wires)
    return copies.with_wires(op, same) if stay_apart else op


def require_commuting(sentence: qml.pauli.PauliSentence, builder: Builder) -> None:
    """For words that commute if all their wires differ. Checks at run time those that have to."""
    if not any(is_traced(wire) for word in sentence for wire in word):
        return
    letters, words = defaultdict(set), defaultdict(set)
    for number, word in enumerate(sentence):
        for wire, letter in word.items():
            letters[wire].add(letter)
            words[wire].add(number)
    for a, b in itertools.combinations(letters, 2):
        # The rotation by a word that has both checks them itself.
        is_open = (is_traced(a) or is_traced(b)) and words[a].isdisjoint(words[b])
        if is_open and len(letters[a] | letters[b]) > 1:
            wires = builder.wires([a, b], EVOLUTION.name)
            builder.add(Check(wires, EVOLUTION.name, site=builder.site))
