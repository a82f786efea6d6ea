"""What is known of each of PennyLane's transforms."""

from __future__ import annotations

import enum
from typing import Any

import pennylane as qml

from ketjit._compat.pennylane_internals import add_snapshot_tags

_T = qml.transforms


class TransformKind(enum.Enum):
    NEEDLESS = enum.auto()  # The branch walk, or the runner, does its work.
    OF_MEASUREMENTS = enum.auto()
    DECOMPOSITION = enum.auto()  # It rewrites each gate by itself, on whatever wires.
    NOISE = enum.auto()  # It rewrites each gate by itself, and may look at its wires.
    READOUT_NOISE = enum.auto()  # It adds only to the end of the circuit.
    OPTIMISATION = enum.auto()  # It keeps the effect of any run of gates.
    OTHER = enum.auto()


_KINDS = {
    transform.tape_transform: kind
    for kind, transforms in {
        TransformKind.NEEDLESS: [
            qml.defer_measurements,
            qml.dynamic_one_shot,
            qml.snapshots,
            add_snapshot_tags,
        ],
        TransformKind.OF_MEASUREMENTS: [
            _T.diagonalize_measurements,
            _T.split_non_commuting,
            _T.split_to_single_terms,
        ],
        TransformKind.DECOMPOSITION: [_T.decompose, qml.devices.preprocess.decompose],
        TransformKind.NOISE: [qml.add_noise, qml.noise.insert],
        TransformKind.OPTIMISATION: [
            _T.cancel_inverses,
            _T.combine_global_phases,
            _T.commute_controlled,
            _T.compile,
            _T.merge_amplitude_embedding,
            _T.merge_rotations,
            _T.pattern_matching_optimization,
            _T.remove_barrier,
            _T.single_qubit_fusion,
            _T.undo_swaps,
            _T.unitary_to_rot,
        ],
    }.items()
    for transform in transforms
}


def name_of(bound: Any) -> str:
    return str(getattr(bound.tape_transform, "__name__", bound))


def _argument(bound: Any, position: int, name: str, default: Any) -> Any:
    return bound.kwargs.get(name, bound.args[position] if len(bound.args) > position else default)


def _steps(bound: Any) -> list[Any]:
    """The functions of the transforms that it runs."""
    if bound.tape_transform is not _T.compile.tape_transform:
        return [bound.tape_transform]
    steps = _argument(bound, 0, "pipeline", ())
    return [getattr(getattr(step, "func", step), "tape_transform", None) for step in steps]


def kind_of(bound: Any) -> TransformKind:
    function = bound.tape_transform
    kind = getattr(function, "ketjit_kind", None) or _KINDS.get(function, TransformKind.OTHER)
    if function is qml.noise.insert.tape_transform:
        position = _argument(bound, 2, "position", "all")
        return TransformKind.OTHER if isinstance(position, str) and position != "all" else kind
    if function is _T.compile.tape_transform:
        kinds = {_KINDS.get(step) for step in _steps(bound)}
        return (
            kind
            if kinds <= {TransformKind.OPTIMISATION, TransformKind.DECOMPOSITION}
            else TransformKind.OTHER
        )
    return kind


def is_lossy(bound: Any) -> bool:
    """Whether an optimisation may drop rotations that are more than rounding errors."""
    takes_atol = _T.merge_rotations.tape_transform, _T.single_qubit_fusion.tape_transform
    return bound.tape_transform in takes_atol and (_argument(bound, 0, "atol", 0) or 0) > 1e-8


def adds_noise(bound: Any) -> bool:
    is_readout = kind_of(bound) is TransformKind.READOUT_NOISE
    return is_readout or _KINDS.get(bound.tape_transform) is TransformKind.NOISE


def adds_only_at_the_ends(bound: Any) -> bool:
    is_insert = bound.tape_transform is qml.noise.insert.tape_transform
    return is_insert and kind_of(bound) is TransformKind.OTHER


def needs_the_whole_circuit(bound: Any) -> bool:
    """`undo_swaps` renames the wires of all that comes before."""
    return _T.undo_swaps.tape_transform in _steps(bound)
