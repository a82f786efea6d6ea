"""What is left of a noise model while tracing, once a target has taken the noise of gates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pennylane as qml

from ketjit._base.errors import warn
from ketjit._base.jaxpr_tools import is_traced
from ketjit._base.tracing_state import current_options
from ketjit._qnode.native_noise import ReadoutPoint, model_of
from ketjit._qnode.transform_calls import Transformed, bind
from ketjit._qnode.transform_kinds import TransformKind, kind_of


def without_gate_noise(bound: Any) -> list[Any]:
    """The transforms that take this one's place."""
    if kind_of(bound) is not TransformKind.NOISE:
        return [bound]
    model = model_of(bound)
    if not getattr(model, "meas_map", None):
        return []
    readout = qml.NoiseModel({}, model.meas_map, **model.metadata)

    def add_readout_noise(tape: Any) -> Transformed:
        tails, finish = qml.add_noise.tape_transform(tape.copy(operations=[]), readout)
        options = current_options()
        if options and options.target.coupling:
            if not any(is_traced(x) for tail in tails for op in tail.operations for x in op.data):
                return _with_points(tape, readout)
            warn(
                "readout noise with a traced strength follows the circuit's wires, and not the "
                "qubits on which they end. Make the strength a constant if those differ in noise."
            )
        return [tail.copy(operations=tape.operations + tail.operations) for tail in tails], finish

    add_readout_noise.ketjit_kind = TransformKind.READOUT_NOISE  # type: ignore[attr-defined]
    return [bind(add_readout_noise)]


def _with_points(tape: Any, model: Any) -> Transformed:
    """The model is asked once the qubits are known, so each measurement has a run of its own."""
    name = f"Readout{sum(isinstance(op, ReadoutPoint) for op in tape.operations)}"
    tapes = [
        tape.copy(operations=[*tape.operations, ReadoutPoint(name, x, model)], measurements=[x])
        for x in tape.measurements
    ]

    def finish(results: Sequence[Any]) -> Any:
        if len(results) == 1:
            return results[0]
        return tuple(zip(*results) if tape.shots.has_partitioned_shots else results)

    return tapes, finish
