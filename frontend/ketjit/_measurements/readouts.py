"""The readouts of one execution. Each gives a function for its result, to call after the run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture.builder import Builder, as_array
from ketjit._measurements.paulis import PauliSum
from ketjit._primitives import guards
from ketjit_mlir.contract import BITS_PER_REAL
from ketjit_mlir.dialects import readouts
from ketjit_mlir.dialects.attributes import Ref

Later = Callable[[], Any]

# Fewer may be the wires of a state vector, which can be sampled without their measurements.
MOST_UNPACKED_BITS = 32
_ROUNDED = (
    "a sampled integer is too large, since only those below 2^53 in size are exact. Sample its "
    "parts, and join them afterwards."
)


class Readouts:
    """Results have a leading axis under broadcasting."""

    def __init__(self, builder: Builder, shifts: bool) -> None:
        self.builder = builder
        self.shifts = shifts  # Whether the QNode asks for the parameter-shift rule.
        self.added: list[readouts.Readout] = []
        self.results: Sequence[Any] = ()
        self.one_branch = False
        self.no_derivative = ""
        self.snapshot = 0  # The one at which readouts are being added, or 0 for the end.
        self._weight = (
            self._add(readouts.Mean, values=builder.real(1.0))
            if builder.facts.postselects
            else None
        )

    def _add(self, kind: Any, wires: Sequence[Any] = (), **fields: Any) -> Later:
        places = self.builder.wires(wires, "a measurement")
        readout = kind(places, **fields, snapshot=self.snapshot, site=self.builder.site)
        position = len(self.added)
        self.builder.add(readout)
        self.added.append(readout)
        return lambda: self.results[position]

    def _shaped(self, raw: Later, shape: tuple[int, ...], power: float = 1) -> Later:
        """`power` is that of the probability of the postselections, which the result carries."""

        def result() -> Any:
            values = raw()
            if self._weight is not None and power:
                values = values / self._weight() ** power
            return values.reshape(values.shape[:-1] + shape)

        return result

    def _complex(self, pairs: Later) -> Later:
        dtype = np.float32 if self.builder.target.single else float
        return lambda: jax.lax.complex(*jnp.unstack(pairs().astype(dtype), axis=-1))

    def pauli_expectation(self, paulis: PauliSum) -> Later:
        if error := self.builder.target.readout_error:
            paulis = paulis.scaled((1 - 2 * error) ** np.count_nonzero(paulis.letters, axis=1))
        if isinstance(paulis.coefficients, list) and any(map(is_traced, paulis.coefficients)):
            places = tuple(map(self.builder.real, paulis.coefficients))
        else:
            bank, start, _ = self.builder.real(paulis.coefficients)
            places = tuple(Ref(bank, start + k) for k in range(len(paulis.letters)))
        raw = self._add(
            readouts.Expectation, paulis.wires, words=paulis.words(), coefficients=places
        )
        return self._shaped(raw, ())

    def sparse_expectation(self, matrix: Any, wires: Sequence[Any]) -> Later:
        if not self.builder.target.exact or self.builder.target.readout_error:
            raise self.builder.error(
                "a large SparseHamiltonian needs exact results, without shots."
            )
        entries = matrix.tocoo()
        rows, columns = tuple(entries.row.tolist()), tuple(entries.col.tolist())
        values = self.builder.complex(entries.data)
        raw = self._add(
            readouts.SparseExpectation, wires, rows=rows, columns=columns, entries=values
        )
        return self._shaped(raw, ())

    def probabilities(self, wires: Sequence[Any]) -> Later:
        return self._shaped(self._add(readouts.Probabilities, wires), (2 ** len(wires),))

    def density(self, wires: Sequence[Any]) -> Later:
        size = 2 ** len(wires)
        return self._complex(self._shaped(self._add(readouts.Density, wires), (size, size, 2)))

    def state(self) -> Later:
        self.one_branch |= self.builder.facts.random
        return self._complex(self._shaped(self._add(readouts.State), (-1, 2), power=0.5))

    def final_state(self) -> Later:
        return self._add(readouts.FinalState)

    def samples(self, wires: Sequence[Any], shots: int) -> Later:
        self.refuse_derivative("qml.sample")
        return self._shaped(self._add(readouts.Samples, wires), (shots, len(wires)), power=0)

    def mean(self, value: Any) -> Later:
        value = as_array(value)
        raw = self._add(readouts.Mean, values=self.builder.real(value), length=value.size)
        return self._shaped(raw, value.shape)

    def discarded_weight(self) -> Later:
        return self._shaped(self._add(readouts.DiscardedWeight, values=self.builder.real(0.0)), ())

    def value_samples(self, value: Any) -> Later:
        self.refuse_derivative("qml.sample")
        value = as_array(value)
        if value.dtype == bool and value.size > MOST_UNPACKED_BITS:
            return self._bit_samples(value)
        raw = self._add(readouts.ValueSamples, values=self.builder.real(value), length=value.size)
        samples = self._shaped(raw, (-1, *value.shape), power=0)
        if value.dtype.kind not in "iu" or value.dtype.itemsize < 8:
            return samples
        message = located(_ROUNDED, self.builder.site)
        return lambda: guards.refuse(samples(), (abs(samples()) >= 2.0**53).any(), message)

    def _bit_samples(self, bits: Any) -> Later:
        """A real for each bit would take longer to write than a stabilizer circuit takes to run."""
        raw = self._add(readouts.BitSamples, values=self.builder.real(bits), length=bits.size)
        count = -(-bits.size // BITS_PER_REAL)

        def result() -> Any:
            words = raw().astype(np.int32)
            rows = *words.shape[:-1], words.shape[-1] // count
            found = words.reshape(*rows, count, 1) & (1 << np.arange(BITS_PER_REAL, dtype=np.int32))
            return (found != 0).reshape(*rows, -1)[..., : bits.size].reshape(*rows, *bits.shape)

        return result

    def refuse_derivative(self, name: str) -> None:
        self.no_derivative = f"{name} has no derivative. Measure qml.expval or qml.probs instead."
