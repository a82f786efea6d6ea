"""Runs the runtime's circuits on any PennyLane device."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pennylane as qml

from ketjit._capture.queue import plain_pennylane
from ketjit._devices.native import NativeDevice
from ketjit._devices.operators import WholeOperator, to_operator, to_operators
from ketjit_mlir.gates import PAULI_LETTERS
from ketjit_runtime.circuits import Circuit, Kind, Readout
from ketjit_runtime.devices import Registration

# PennyLane's devices are not made for threads, and several compiled functions may share one.
_locks: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_locks_lock = threading.Lock()


def register(
    device: qml.devices.Device, labels: Sequence[Hashable], whole: Sequence[WholeOperator]
) -> Registration:
    """Lets compiled circuits run on the device. `labels` names the wires of their register."""
    direct = type(device) is NativeDevice and list(device.wires) == list(labels)
    with _locks_lock:
        lock = _locks.setdefault(id(device), threading.RLock())
    return Registration(
        device.name,
        functools.partial(_run, device, tuple(labels), tuple(whole), lock),
        has_any_wires=device.wires is None,
        native=device._instance if direct else None,
    )


def _run(
    device: Any,
    labels: Sequence[Hashable],
    whole: Sequence[WholeOperator],
    lock: Any,
    circuits: list[Circuit],
) -> None:
    with lock, plain_pennylane():
        tapes = list(_tapes(device, labels, whole, circuits))
        config = device.setup_execution_config(qml.devices.ExecutionConfig(), tapes[0])
        batch, finish = device.preprocess_transforms(config)(tapes)
        results = finish(device.execute(tuple(batch), config))
    for circuit, found in zip(circuits, results, strict=True):
        values = [found] if len(circuit.readouts) == 1 else found
        for readout, value in zip(circuit.readouts, values, strict=True):
            _fill(readout, value)


def _tapes(
    device: Any, labels: Sequence[Hashable], whole: Sequence[WholeOperator], circuits: list[Circuit]
) -> Iterator[Any]:
    states = [r for circuit in circuits for r in circuit.readouts if r.kind is Kind.STATE]
    if device.wires is None:
        # Such a device orders a state by its labels only if they count from 0.
        labels = () if states else labels
        items: Iterator[Any] = (item for c in circuits for item in (*c.gates, *c.readouts))
        used = (wire for item in items for wire in item.wires)
        first = max((int(x) + 1 for x in labels if isinstance(x, int | np.integer)), default=0)
        labels = [*labels, *range(first, first + 1 + max(used, default=0))]
    # Shifted circuits differ in one gate, so they share most of their operators.
    operator = functools.cache(lambda gate: to_operator(gate, labels))
    for circuit in circuits:
        ops = list(to_operators(circuit.gates, labels, whole, operator))
        if states and device.wires is None:
            ops += [qml.Identity(wire) for wire in states[0].wires]
        measurements = [_measurement(readout, labels) for readout in circuit.readouts]
        yield qml.tape.QuantumScript(ops, measurements, circuit.shots or None, trainable_params=[])


def _measurement(readout: Readout, labels: Sequence[Hashable]) -> Any:
    if readout.kind is Kind.STATE:
        return qml.state()
    if readout.kind is not Kind.EXPECTATION:
        measure = {Kind.SAMPLES: qml.sample, Kind.PROBABILITIES: qml.probs}.get(readout.kind)
        return (measure or qml.density_matrix)(wires=[labels[wire] for wire in readout.wires])
    words = [
        qml.pauli.PauliWord({labels[w]: PAULI_LETTERS[k] for w, k in zip(t.wires, t.letters)})
        for t in readout.terms
    ]
    coefficients = [term.coefficient for term in readout.terms]
    if coefficients == [1]:
        return qml.expval(words[0].operation())
    return qml.expval(qml.Hamiltonian(coefficients, [word.operation() for word in words]))


def _fill(readout: Readout, value: Any) -> None:
    if readout.kind in (Kind.STATE, Kind.DENSITY):
        target, value = readout.result.view(complex), np.asarray(value)
    else:
        target, value = readout.result, np.asarray(value).real
    if value.size != target.size:
        raise ValueError(
            f"its result for the {str(readout.kind.name).lower()} of {len(readout.wires)} wires "
            f"has the shape {value.shape}, but {target.size} numbers were expected."
        )
    target[:] = value.ravel()
