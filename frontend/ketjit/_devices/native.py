"""A device in a shared library, as a PennyLane device."""

from __future__ import annotations

import functools
import json
import os
import secrets
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.exceptions import DeviceError

import ketjit_runtime
from ketjit._devices.decomposition import Decomposer
from ketjit._devices.substitutes import substitute_for
from ketjit_mlir.gates import PAULI_LETTERS
from ketjit_mlir.hardware.machine import Machine
from ketjit_runtime.circuits import Circuit, Gate, Kind, Readout, Term
from ketjit_runtime.devices import NativeInstance

Later = Callable[[], Any]
# It adds them to change a basis, to reset a wire and to copy a measured one.
_OF_THE_RUNTIME = (
    Gate("Hadamard", (0,)),
    Gate("S", (0,), inverted=True),
    Gate("PauliX", (0,)),
    Gate("CNOT", (0, 1)),
)


@qml.devices.modifiers.simulator_tracking
@qml.devices.modifiers.single_tape_support
class NativeDevice(qml.devices.Device):
    """A device in a shared library that implements `ketjit_device.h`.

    Under `qjit`, circuits are decomposed to its gates when they compile, and reach it without
    Python.

    Args:
        path: the library's file.
        wires: their number, or their labels.
        **options: passed to the library as a JSON object.
    """

    def __init__(
        self, path: str | os.PathLike[str], wires: int | Iterable[Hashable], **options: Any
    ) -> None:
        if wires is None:
            raise TypeError("NativeDevice needs its wires: their number, or their labels.")
        if "shots" in options:
            raise TypeError("NativeDevice takes no shots. Set them on the QNode, or by set_shots.")
        super().__init__(wires=wires)
        self._arguments = os.path.abspath(path), list(self.wires), options
        self._indices = {label: index for index, label in enumerate(self.wires)}
        self._instance = NativeInstance(path, len(self.wires), json.dumps(options))
        machine = machine_of_device(self)
        self._instance.add_substitutes([x, *substitute_for(x, machine)] for x in _OF_THE_RUNTIME)

    def __reduce__(self) -> Any:
        path, wires, options = self._arguments
        return functools.partial(type(self), **options), (path, wires)

    @staticmethod
    def include_folder() -> Path:
        """The folder with `ketjit_device.h`, for a C compiler's `-I`."""
        return ketjit_runtime.include_folder()

    @property
    def name(self) -> str:
        return self._instance.name

    @property
    def gates(self) -> frozenset[str]:
        """The names of the gates that the library takes."""
        return self._instance.gates

    def preprocess_transforms(self, execution_config: Any = None) -> Any:
        pipeline = qml.CompilePipeline()
        pipeline.add_transform(qml.defer_measurements, allow_postselect=False)
        pipeline.add_transform(qml.devices.preprocess.validate_device_wires, self.wires, self.name)
        pipeline.add_transform(qml.transforms.broadcast_expand)
        pipeline.add_transform(_split_sampled_sums)
        return pipeline

    def execute(self, circuits: Any, execution_config: Any = None) -> Any:
        decompose = Decomposer(self._indices, self._accepts, self.gates, self._refusal)
        batch: list[Circuit] = []
        results = [
            (self._sample if tape.shots else self._measure)(tape, decompose, batch)
            for tape in circuits
        ]
        self._instance.run(batch)
        return tuple(result() for result in results)

    def _accepts(self, gate: Gate) -> bool:
        needs = {gate.name, *["Adjoint"] * gate.inverted, *["Controlled"] * bool(gate.controls)}
        return needs <= self.gates

    def _refusal(self, what: str) -> Exception:
        gates = ", ".join(sorted(self.gates))
        return DeviceError(f"{what} cannot be decomposed into the gates of {self.name}: {gates}.")

    def _gates(self, ops: Iterable[Any], decompose: Decomposer) -> tuple[list[Gate], complex]:
        """The gates, and the global phase that is left over."""
        gates = [gate for op in ops for gate in decompose(op)]
        angle = sum(gate.parameters[0] for gate in gates if not self._accepts(gate))
        return list(filter(self._accepts, gates)), np.exp(-1j * angle)

    def _readout(self, kind: Kind, labels: Any, size: int, terms: Iterable[Term] = ()) -> Readout:
        return Readout(kind, tuple(self._indices[w] for w in labels), list(terms), np.zeros(size))

    def _sample(self, tape: Any, decompose: Decomposer, batch: list[Circuit]) -> Later:
        if Kind.SAMPLES not in self._instance.readouts:
            raise DeviceError(f"{self.name} gives no samples, so it cannot run with shots.")
        shots = tape.shots.total_shots

        def sample(rotation: list[Any]) -> np.ndarray:
            readout = self._readout(Kind.SAMPLES, self.wires, shots * len(self.wires))
            gates, _ = self._gates([*tape.operations, *rotation], decompose)
            batch.append(Circuit(gates, [readout], shots, secrets.randbits(64)))
            return readout.result.reshape(shots, -1)

        plain = functools.cache(lambda: sample([]))
        rows = [sample(r) if (r := m.diagonalizing_gates()) else plain() for m in tape.measurements]

        def result() -> Any:
            copies = [
                _one_or_all(
                    m.process_samples(bits[start:end].astype(int), self.wires)
                    for m, bits in zip(tape.measurements, rows)
                )
                for start, end in tape.shots.bins()
            ]
            return _one_or_all(copies)

        return result

    def _measure(self, tape: Any, decompose: Decomposer, batch: list[Circuit]) -> Later:
        gates, phase = self._gates(tape.operations, decompose)
        readouts: list[Readout] = []
        results = [self._ask(m, readouts, phase) for m in tape.measurements]
        batch.append(Circuit(gates, readouts, 0, secrets.randbits(64)))
        return lambda: _one_or_all(result() for result in results)

    def _ask(self, measurement: Any, readouts: list[Readout], phase: complex) -> Later:
        offered, kinds = self._instance.readouts, qml.measurements
        wires = measurement.wires or self.wires
        size = 2 ** len(wires)

        def add(kind: Kind, labels: Any, size: int, terms: Iterable[Term] = ()) -> np.ndarray:
            readouts.append(self._readout(kind, labels, size, terms))
            return readouts[-1].result

        paulis = getattr(measurement.obs, "pauli_rep", None)
        if isinstance(measurement, kinds.ExpectationMP) and paulis and Kind.EXPECTATION in offered:
            return add(Kind.EXPECTATION, (), 1, map(self._term, paulis.items())).item
        plain = measurement.obs is None
        if isinstance(measurement, kinds.ProbabilityMP) and plain and Kind.PROBABILITIES in offered:
            return add(Kind.PROBABILITIES, wires, size).copy
        if isinstance(measurement, kinds.DensityMatrixMP) and Kind.DENSITY in offered:
            return add(Kind.DENSITY, wires, 2 * size**2).view(complex).reshape(size, size).copy
        if not (isinstance(measurement, kinds.StateMeasurement) and Kind.STATE in offered):
            remedy = " Use shots." * (Kind.SAMPLES in offered)
            raise DeviceError(f"{self.name} cannot give {measurement} exactly.{remedy}")
        states = [readout.result for readout in readouts if readout.kind is Kind.STATE]
        reals = states[0] if states else add(Kind.STATE, self.wires, 2 << len(self.wires))
        state = reals.view(complex).reshape([2] * len(self.wires))
        mapped = measurement.map_wires(self._indices)
        return lambda: qml.devices.qubit.measure(mapped, phase * state)

    def _term(self, item: tuple[Any, Any]) -> Term:
        word, coefficient = item
        letters = tuple(map(PAULI_LETTERS.index, word.values()))
        return Term(float(np.real(coefficient)), tuple(self._indices[w] for w in word), letters)


def machine_of_device(device: NativeDevice) -> Machine:
    """Its noise may depend on the gates, and Python can deal with any that the pass leaves."""
    return Machine(tuple(sorted(device.gates)), as_written=True, lenient=True)


def _one_or_all(results: Iterable[Any]) -> Any:
    first, *rest = results
    return (first, *rest) if rest else first


@qml.transform
def _split_sampled_sums(tape: Any) -> Any:
    if tape.shots and any(isinstance(m, qml.measurements.ExpectationMP) for m in tape.measurements):
        return qml.transforms.split_to_single_terms(tape)
    return (tape,), qml.devices.preprocess.null_postprocessing
