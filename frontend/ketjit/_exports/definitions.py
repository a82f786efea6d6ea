"""Defines, in OpenQASM, the native gates that `stdgates.inc` lacks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ketjit_mlir.dialects.attributes import Ref
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.gates import GATES, PAULI_LETTERS
from ketjit_mlir.hardware import steps
from ketjit_mlir.hardware.angles import Angle, Pool
from ketjit_mlir.hardware.machine import Machine
from ketjit_mlir.hardware.steps import Shape
from ketjit_mlir.passes.native_runs import RunCompiler

_USUAL_NAMES = {"IsingXX": "rxx", "IsingYY": "ryy", "IsingZZ": "rzz"}
_PARTS = Machine(("CNOT", "Hadamard", "PauliX", "RX", "RY", "RZ"))


class Definitions:
    """`standard` has the names of the gates that need none."""

    def __init__(self, standard: Mapping[str, str]) -> None:
        self.lines: list[str] = []
        self._standard = standard
        self._names: dict[tuple[Shape, tuple[float, ...]], str] = {}

    def call(self, shape: Shape, parameters: Sequence[float]) -> str:
        """The statement's start. A gate that changes when its angle grows by 2 pi takes half."""
        has_angle = GATES[shape.name].has_angle
        share = 1.0
        if has_angle and not shape.letters:
            turned = steps.matrix_of(shape, 2 * np.pi)
            share = 1.0 if np.allclose(turned, turned[0, 0] * np.eye(len(turned))) else 0.5
        key = shape._replace(inverted=False), () if has_angle else tuple(parameters)
        if key not in self._names:
            self._names[key] = name = self._name(*key)
            wires = ", ".join(f"w{k}" for k in range(shape.size))
            argument = ("(theta)" if share == 1 else "(half)") * has_angle
            self.lines.append(f"gate {name}{argument} {wires} {{")
            self.lines += [*self._body(*key, argument.strip("()"), 1 / share), "}"]
        angle = f"({share * parameters[0]!r})" if has_angle else ""
        return "inv @ " * shape.inverted + self._names[key] + angle

    def _name(self, shape: Shape, entries: tuple[float, ...]) -> str:
        name = _USUAL_NAMES.get(shape.name) or re.sub("(?<=[a-z])(?=[A-Z])", "_", shape.name)
        word = "".join(PAULI_LETTERS[letter] for letter in shape.letters)
        return "_".join(filter(None, [name, word, str(len(self._names)) * bool(entries)])).lower()

    def _body(
        self, shape: Shape, entries: tuple[float, ...], argument: str, scale: float
    ) -> Iterator[str]:
        pool = Pool(entries)
        angle = Angle(0.0, ((scale, Ref(1)),)) if argument else None
        gate: Gate = pool.gate(shape, range(shape.size), angle, "")
        gate = gate.replace(params=(Ref(0),)) if entries else gate
        for part in RunCompiler(_PARTS, pool, keeps_phase=True).compile([gate]):
            angle = pool.angle(part).times(1 if part.wires else -1)
            terms = [f"{x!r} * {argument}" for x, _ in angle.terms]
            terms += [repr(angle.constant)] if angle.constant or not terms else []
            call = self._standard[part.name] + f"({' + '.join(terms)})" * part.info.has_angle
            yield f"  {call} {', '.join(f'w{k}' for k in part.wires)}".rstrip() + ";"
