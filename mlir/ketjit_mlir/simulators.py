"""What each simulator can do, and what its state costs.

The passes, the error messages and the runtime (through a header that the build generates) all read
these declarations.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass


class Feature(enum.IntFlag):
    CHANNELS = enum.auto()  # It applies noise.
    AMPLITUDES = enum.auto()  # It gives the state vector.
    ADJOINT_SWEEP = enum.auto()  # Without shots, it carries tangents and pulls cotangents back.
    ENTRY_DERIVATIVES = enum.auto()  # Without shots, it takes matrices that are not unitary.
    SNAPSHOTS = enum.auto()  # It holds a state, which a branch can copy.
    EVOLUTION = enum.auto()  # It applies a sum of Pauli words to its state, to evolve it.
    EARLY_READOUTS = enum.auto()  # It reads, and pulls, at a `quantum.snapshot` too.
    EXCITATIONS = enum.auto()  # It applies fermionic excitations whole.
    TANGENT_STATES = enum.auto()  # It gives the metric tensor.
    REVERSE_SWEEP = enum.auto()  # Without shots, it pulls cotangents back, but has no tangents.


@dataclass(frozen=True)
class Simulator:
    name: str
    noun: str  # What it holds, for messages.
    features: Feature
    bits_per_wire: int  # Of the index of an amplitude.
    # In double and in single precision. An outcome with a smaller share of its measurement's weight
    # is a rounding error.
    noise_floors: tuple[float, float]
    only_on_request: bool = False
    is_general: bool = True  # Whether it runs any circuit that needs only its features.


_DENSE = Feature.ADJOINT_SWEEP | Feature.ENTRY_DERIVATIVES | Feature.SNAPSHOTS
_DENSE |= Feature.EVOLUTION | Feature.EARLY_READOUTS | Feature.EXCITATIONS
_PURE = Feature.AMPLITUDES | Feature.TANGENT_STATES

# A state vector squares its errors. A density matrix does not, and another device may not.
STATE_VECTOR = Simulator("statevector", "a state vector", _DENSE | _PURE, 1, (1e-27, 1e-12))
DENSITY = Simulator("density", "a density matrix", _DENSE | Feature.CHANNELS, 2, (2e-15, 5e-7))
SUBSPACE = Simulator(
    "subspace",
    "the amplitudes of one sector",
    _PURE | Feature.ADJOINT_SWEEP | Feature.SNAPSHOTS | Feature.EXCITATIONS | Feature.EVOLUTION,
    1,
    (1e-27, 1e-12),
    is_general=False,
)
STABILIZER = Simulator(
    "stabilizer",
    "a stabilizer tableau",
    Feature.CHANNELS | Feature.ENTRY_DERIVATIVES | Feature.EARLY_READOUTS,
    0,
    (2e-15, 2e-15),
    is_general=False,
)
TRAJECTORIES = Simulator(
    "trajectories",
    "a state vector for each history of noise",
    Feature.CHANNELS | Feature.EVOLUTION | Feature.EXCITATIONS | Feature.EARLY_READOUTS,
    1,
    (1e-27, 1e-12),
    is_general=False,
)
MPS = Simulator(
    "mps",
    "a matrix product state",
    Feature.AMPLITUDES
    | Feature.REVERSE_SWEEP
    | Feature.ENTRY_DERIVATIVES
    | Feature.SNAPSHOTS
    | Feature.EARLY_READOUTS,
    1,
    (1e-24, 1e-24),
    only_on_request=True,
)
# Any device that is not built in. It refuses for itself what it cannot do.
DEVICE = Simulator(
    "device",
    "a device that is not built in",
    Feature.CHANNELS | Feature.AMPLITUDES,
    1,
    (2e-15, 5e-7),
)

BUILT_IN = {
    simulator.name: simulator
    for simulator in (STATE_VECTOR, DENSITY, SUBSPACE, STABILIZER, TRAJECTORIES, MPS)
}
# A simulator's position is its number in the runtime's calls.
SIMULATORS = BUILT_IN | {DEVICE.name: DEVICE}

# It becomes StableHLO, so the runtime does not know it. Nothing tells yet from which size on it
# wins on a GPU, so the compiler never chooses it.
XLA = Simulator(
    "xla",
    "a state vector",
    Feature.AMPLITUDES | Feature.ADJOINT_SWEEP | Feature.ENTRY_DERIVATIVES,
    1,
    STATE_VECTOR.noise_floors,
    only_on_request=True,
)
BUILT_IN[XLA.name] = XLA
ALL_SIMULATORS = SIMULATORS | BUILT_IN
