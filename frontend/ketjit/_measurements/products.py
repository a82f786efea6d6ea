"""Products of many small observables, each measured in its own eigenbasis.

Twenty Hadamards are a million Pauli words, but only one word after a gate on each wire.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture import subclasses
from ketjit._capture.builder import Builder
from ketjit._measurements import observables
from ketjit._measurements.paulis import PauliSum, kron
from ketjit._measurements.readouts import Later, Readouts
from ketjit._operators import matrices

_MOST_EXPANDED_WIRES = 6
_MOST_WIRES_OF_A_FACTOR = 4
_MOST_WORDS = 1 << 12


def _factors(obs: Any) -> Iterator[Any]:
    if type(obs) is qml.ops.Prod:
        for operand in obs.operands:
            yield from _factors(operand)
    else:
        yield obs


def is_wide(obs: Any) -> bool:
    if type(obs) is not qml.ops.Prod or len(obs.wires) <= _MOST_EXPANDED_WIRES:
        return False
    factors = list(_factors(obs))
    if any(map(is_traced, obs.wires)) or sum(len(x.wires) for x in factors) != len(obs.wires):
        return False
    if not matrices.is_constant(obs) or obs.batch_size is not None:
        return False
    others = [x for x in factors if len(subclasses.pauli_rep(x) or ()) != 1]
    small = all(len(x.wires) <= _MOST_WIRES_OF_A_FACTOR for x in factors)
    return small and sum(len(x.wires) for x in others) > _MOST_EXPANDED_WIRES


def split(obs: Any) -> tuple[Any, list[tuple[Any, Any]]]:
    """The observable without its wide products, or None; and those, with their weights."""
    if obs.pauli_rep is not None and subclasses.pauli_rep(obs) is not None:
        return obs, []
    terms = [(weight, term, is_wide(term)) for weight, term in observables.terms(obs)]
    wide = [(weight, term) for weight, term, flag in terms if flag]
    if not wide:
        return obs, []
    rest = [qml.s_prod(weight, term) for weight, term, flag in terms if not flag]
    return qml.sum(*rest) if len(rest) > 1 else rest[0] if rest else None, wide


class Eigenbases:
    """The gates that change the basis of each factor, and the moments after them."""

    def __init__(self, obs: Any, builder: Builder) -> None:
        self.gates, self._spectra = [], []
        for factor in _factors(obs):
            values, vectors = np.linalg.eigh(observables.matrix_of(factor, builder))
            self.gates.append(qml.QubitUnitary(vectors.conj().T, factor.wires))
            self._spectra.append((values, factor.wires))

    def moment(self, power: int, out: Readouts) -> Later:
        return _diagonal([(values**power, wires) for values, wires in self._spectra], out)


def _diagonal(spectra: list[tuple[Any, Any]], out: Readouts) -> Later:
    sums = [PauliSum.of_diagonal(values, wires) for values, wires in spectra]
    if math.prod(len(part.letters) for part in sums) <= _MOST_WORDS:
        return out.pauli_expectation(functools.reduce(operator.matmul, sums))
    probabilities = out.probabilities([wire for _, wires in spectra for wire in wires])
    if error := out.builder.target.readout_error:
        flip = [[1 - error, error], [error, 1 - error]]
        spectra = [(kron([flip] * len(wires)) @ values, wires) for values, wires in spectra]

    def contract() -> Any:
        result = probabilities()
        for values, _ in reversed(spectra):
            result = result.reshape(*result.shape[:-1], -1, len(values)) @ values
        return result[..., 0]

    return contract
