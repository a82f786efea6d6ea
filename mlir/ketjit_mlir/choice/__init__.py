"""For each simulator, the analysis that tells whether it can run a circuit, and at what cost."""

from ketjit_mlir.choice.dense import Dense
from ketjit_mlir.choice.mps import MatrixProducts
from ketjit_mlir.choice.offers import Assessor
from ketjit_mlir.choice.stabilizer import Stabilizer
from ketjit_mlir.choice.subspace import Subspace
from ketjit_mlir.choice.trajectories import Trajectories
from ketjit_mlir.simulators import (
    DENSITY,
    DEVICE,
    MPS,
    STABILIZER,
    STATE_VECTOR,
    SUBSPACE,
    TRAJECTORIES,
    XLA,
)

ASSESSORS: dict[str, Assessor] = {
    STATE_VECTOR.name: Dense(STATE_VECTOR),
    DENSITY.name: Dense(DENSITY),
    SUBSPACE.name: Subspace(),
    STABILIZER.name: Stabilizer(),
    TRAJECTORIES.name: Trajectories(),
    MPS.name: MatrixProducts(),
    DEVICE.name: Dense(DEVICE),
    XLA.name: Dense(XLA),
}
