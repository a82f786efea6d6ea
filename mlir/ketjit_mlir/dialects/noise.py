"""The op with which a circuit declares the noise of its target's gates."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from ketjit_mlir.contract import MOST_WIRES
from ketjit_mlir.dialects.attributes import Integer, Ref
from ketjit_mlir.dialects.base import require
from ketjit_mlir.dialects.quantum import Check, Gate, Instruction
from ketjit_mlir.dialects.scope import Device, Scope
from ketjit_mlir.errors import IRError


@dataclass(frozen=True)
class Noise(Instruction):
    """A gate or a channel that `attach-noise` puts after each native gate of the name `of`.

    With `on`, it is only for the gate on those qubits, and `qubits` are its own. Otherwise they
    count among the native gate's wires. To its angle comes `slope` times that of the native gate.
    """

    op_name = "quantum.noise"
    opcode = Gate.opcode
    of: str
    name: str
    qubits: tuple[int, ...] = ()
    on: tuple[int, ...] = ()
    params: tuple[Ref, ...] = ()
    digits: tuple[int, ...] = ()
    inverted: bool = False
    control_values: tuple[int, ...] = ()  # Of its last qubits.
    slope: float = 0.0
    before: bool = False  # It comes first instead.

    @staticmethod
    def made_of(gate: Gate, of: str, on: tuple[int, ...], before: bool) -> Noise:
        """The gate has nothing computed, and at most one part in its angle."""
        qubits, digits, values = (
            tuple(x for x in integers if isinstance(x, int))
            for integers in (gate.wires + gate.controls, gate.digits, gate.control_values)
        )
        given = qubits, on, gate.params, digits, gate.inverted, values
        return Noise(of, gate.name, *given, before=before, site=gate.site)

    @property
    def gate(self) -> Gate:
        count, values = len(self.qubits) - len(self.control_values), self.control_values
        wires, controls = self.qubits[:count], self.qubits[count:]
        given = self.params, (), self.digits, self.inverted, controls, values
        return Gate(self.name, wires, *given, site=self.site)

    def verify(self, scope: Scope) -> None:
        self.gate.verify(dataclasses.replace(scope, device=Device(MOST_WIRES)))
        require(not self.slope or self.gate.info.has_angle, "has a slope, but no angle")
        require(not any(ref.stride for ref in self.params), "needs places that do not move")

    def encode(self) -> list[int]:
        raise IRError(f"'{self.op_name}' needs the attach-noise pass before lowering", self.site)


@dataclass(frozen=True)
class NoisePoint(Instruction):
    """Does nothing, but draws the noise of a native gate of this name on its wires."""

    op_name = "quantum.noise_point"
    opcode = Check.opcode
    name: str
    wires: tuple[Integer, ...] = ()

    def verify(self, scope: Scope) -> None:
        scope.check_wires(self.wires)

    def encode(self) -> list[int]:
        return Check(()).encode()
