"""The circuits of ketjit_device.h, as Python objects and as C structures."""

from __future__ import annotations

import ctypes
import enum
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_uint64
from typing import Any, NamedTuple

import numpy as np


class Kind(enum.IntFlag):
    SAMPLES = 1
    EXPECTATION = 2
    PROBABILITIES = 4
    DENSITY = 8
    STATE = 16


class Gate(NamedTuple):
    name: str
    wires: tuple[int, ...]
    parameters: tuple[float, ...] = ()
    letters: tuple[int, ...] = ()  # For a MidMeasure: its outcome, reset and postselection.
    inverted: bool = False
    controls: tuple[int, ...] = ()
    control_values: tuple[int, ...] = ()

    @property
    def entries(self) -> np.ndarray:
        """The parameters as complex numbers."""
        return np.array(self.parameters).view(complex)


class Term(NamedTuple):
    coefficient: float
    wires: tuple[int, ...]
    letters: tuple[int, ...]


class Readout(NamedTuple):
    kind: Kind
    wires: tuple[int, ...]
    terms: list[Term]
    result: np.ndarray  # Of float64, for the device to fill.


class Circuit(NamedTuple):
    gates: list[Gate]
    readouts: list[Readout]
    shots: int
    seed: int


_Integers, _Reals = POINTER(c_int32), POINTER(c_double)


class _CGate(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("inverted", c_int32),
        ("wire_count", c_int32),
        ("wires", _Integers),
        ("letters", _Integers),
        ("control_count", c_int32),
        ("controls", _Integers),
        ("control_values", _Integers),
        ("parameter_count", c_int64),
        ("parameters", _Reals),
    )


class _CTerm(ctypes.Structure):
    _fields_ = (
        ("coefficient", c_double),
        ("wire_count", c_int32),
        ("wires", _Integers),
        ("letters", _Integers),
    )


class _CReadout(ctypes.Structure):
    _fields_ = (
        ("kind", c_int32),
        ("wire_count", c_int32),
        ("wires", _Integers),
        ("term_count", c_int64),
        ("terms", POINTER(_CTerm)),
        ("result_size", c_int64),
        ("result", _Reals),
    )


class CCircuit(ctypes.Structure):
    _fields_ = (
        ("gate_count", c_int64),
        ("gates", POINTER(_CGate)),
        ("readout_count", c_int64),
        ("readouts", POINTER(_CReadout)),
        ("shots", c_int64),
        ("seed", c_uint64),
    )


def _gate_from_c(gate: _CGate) -> Gate:
    name, wires, controls = gate.name.decode(), gate.wire_count, gate.control_count
    letters = 3 if name == "MidMeasure" else wires if name in ("PauliRot", "PauliError") else 0
    return Gate(
        name,
        tuple(gate.wires[:wires]),
        tuple(gate.parameters[: gate.parameter_count]),
        tuple(gate.letters[:letters]),
        bool(gate.inverted),
        tuple(gate.controls[:controls]),
        tuple(gate.control_values[:controls]),
    )


def _readout_from_c(readout: _CReadout) -> Readout:
    terms = [
        Term(t.coefficient, tuple(t.wires[: t.wire_count]), tuple(t.letters[: t.wire_count]))
        for t in readout.terms[: readout.term_count]
    ]
    size = readout.result_size
    result = np.ctypeslib.as_array(readout.result, (size,)) if size else np.zeros(0)
    return Readout(Kind(readout.kind), tuple(readout.wires[: readout.wire_count]), terms, result)


def from_c(circuit: CCircuit) -> Circuit:
    """Its results are views of the C structure's."""
    gates = list(map(_gate_from_c, circuit.gates[: circuit.gate_count]))
    readouts = list(map(_readout_from_c, circuit.readouts[: circuit.readout_count]))
    return Circuit(gates, readouts, circuit.shots, circuit.seed)


def _array(kind: Any, items: Sequence[Any]) -> Any:
    return (kind * len(items))(*items)


def _counted(kind: Any, *lists: Sequence[Any]) -> list[Any]:
    return [len(lists[0]), *(_array(kind, items) for items in lists)]


def _gate_to_c(gate: Gate) -> _CGate:
    return _CGate(
        gate.name.encode(),
        gate.inverted,
        *_counted(c_int32, gate.wires, gate.letters),
        *_counted(c_int32, gate.controls, gate.control_values),
        *_counted(c_double, gate.parameters),
    )


def _readout_to_c(readout: Readout) -> _CReadout:
    terms = [_CTerm(t.coefficient, *_counted(c_int32, t.wires, t.letters)) for t in readout.terms]
    return _CReadout(
        readout.kind,
        *_counted(c_int32, readout.wires),
        *_counted(_CTerm, terms),
        readout.result.size,
        readout.result.ctypes.data_as(_Reals),
    )


def to_c(circuits: Sequence[Circuit]) -> Any:
    """An array that keeps alive all that it points to, but the results."""
    structures = [
        CCircuit(
            *_counted(_CGate, list(map(_gate_to_c, circuit.gates))),
            *_counted(_CReadout, list(map(_readout_to_c, circuit.readouts))),
            circuit.shots,
            circuit.seed,
        )
        for circuit in circuits
    ]
    return _array(CCircuit, structures)
