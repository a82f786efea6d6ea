"""What an instruction can see: the device, and the banks of the latest `quantum.bind`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ketjit_mlir.contract import MOST_WIRES
from ketjit_mlir.dialects.attributes import Integer, Ref, is_computed
from ketjit_mlir.dialects.base import require
from ketjit_mlir.errors import IRError
from ketjit_mlir.simulators import ALL_SIMULATORS, XLA


@dataclass(frozen=True)
class Device:
    """Where a circuit runs: the attribute `quantum.device` of its function."""

    wires: int
    labels: tuple[int, ...] = ()  # What computed wires call each wire, if not 0, 1, ...
    simulator: str = ""  # Empty until it is chosen.
    prefers: str = ""  # The method of the PennyLane device that the circuit was written for.
    reason: str = ""  # Why it is that one.
    options: tuple[int, ...] = ()  # What that simulator has to know.
    cones: tuple[int, ...] = ()  # The size of each, if it runs as several light cones.
    max_bond_dim: int = 0  # For a matrix product state. 0 is no limit.
    cutoff: float = 0.0  # The share of the weight that one of its cuts may drop.
    single: bool = False
    number: int = 0  # 0 for the built-in simulators.
    shots: int = 0
    one_branch: bool = False
    shards: int = 0  # Over how many devices the state is split, if it is.

    @property
    def is_array(self) -> bool:
        """Whether XLA holds the state, and not the runtime."""
        return bool(self.shards) or self.simulator == XLA.name

    @property
    def widest(self) -> int:
        """The most wires that one state has."""
        return max(self.cones, default=self.wires)

    def verify(self) -> None:
        require(min(*self.cones, self.wires, self.shots, self.number) >= 0, "has a negative size")
        require(self.max_bond_dim >= 0 and self.cutoff >= 0, "has a negative limit on its bonds")
        require(self.wires <= MOST_WIRES, f"has more than {MOST_WIRES} wires")
        require(self.simulator in ("", *ALL_SIMULATORS), f"has no simulator '{self.simulator}'")
        require(self.shards >= 0 and self.shards.bit_count() < 2, "needs a power of two of shards")
        require(self.prefers in ("", *ALL_SIMULATORS), f"has no simulator '{self.prefers}'")
        require(len(self.labels) in (0, self.wires), "needs one label for each wire, or none")


@dataclass(frozen=True)
class Scope:
    device: Device
    banks: Sequence[tuple[bool, int]]  # Whether each holds reals, and its size.
    iterations: int = 1  # Of all the enclosing loops along which places move, together.

    def check_ref(self, ref: Ref, size: int = 1, real: bool = True) -> None:
        if not 0 <= ref.bank < len(self.banks):
            raise IRError(f"reads bank {ref.bank}, but the banks are 0 to {len(self.banks) - 1}")
        holds_reals, available = self.banks[ref.bank]
        # A bank of integers is read cyclically.
        end = ref.offset + real * ref.stride * max(self.iterations - 1, 0) + size
        if holds_reals != real:
            raise IRError(f"needs {'reals' if real else 'integers'} in bank {ref.bank}")
        if ref.offset < 0 or ref.stride < 0 or end > available:
            raise IRError(f"reads outside bank {ref.bank}, which has {available} elements")

    def check_integers(self, values: Iterable[Integer], limit: int, what: str) -> None:
        for value in values:
            if isinstance(value, Ref):
                self.check_ref(value, real=False)
            elif isinstance(value, int) and not 0 <= value < limit:
                raise IRError(f"has the {what} {value}, outside 0 to {limit - 1}")

    def check_wires(self, wires: Sequence[Integer]) -> None:
        self.check_integers(wires, self.device.wires, "wire")
        literal = [wire for wire in wires if not is_computed(wire)]
        require(len(set(literal)) == len(literal), "repeats a wire")

    def check_controls(self, controls: Sequence[Integer], values: Sequence[Integer]) -> None:
        require(len(values) == len(controls), "needs one value for each control")
        self.check_integers(values, 2, "control value")
