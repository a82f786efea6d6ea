"""The passes, and the order in which they run."""

from __future__ import annotations

from ketjit_mlir.passes.attach_noise import AttachNoise
from ketjit_mlir.passes.base import Pass
from ketjit_mlir.passes.cancel_inverses import CancelInverses
from ketjit_mlir.passes.choose_simulator import ChooseSimulator
from ketjit_mlir.passes.clifford_t import CliffordT
from ketjit_mlir.passes.decompose import Decompose
from ketjit_mlir.passes.drop_identities import DropIdentities
from ketjit_mlir.passes.gradient import Gradient
from ketjit_mlir.passes.light_cone import LightCone
from ketjit_mlir.passes.lower import Lower
from ketjit_mlir.passes.merge_rotations import MergeRotations
from ketjit_mlir.passes.remove_branching import RemoveBranching
from ketjit_mlir.passes.route import Route

OPTIMISATIONS: tuple[Pass, ...] = (
    DropIdentities(),
    CancelInverses(),
    MergeRotations(),
    RemoveBranching(),
    LightCone(),
)
FOR_A_TARGET: tuple[Pass, ...] = (Route(), Decompose(), CliffordT())
PREPARATION: tuple[Pass, ...] = (ChooseSimulator(), Gradient())
LOWERING: tuple[Pass, ...] = (*PREPARATION, Lower())
PASSES = {item.name: item for item in (*OPTIMISATIONS, *FOR_A_TARGET, AttachNoise(), *LOWERING)}
