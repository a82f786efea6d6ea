"""The measurement of what a matrix product state has dropped."""

from __future__ import annotations

import pennylane as qml
from pennylane import measurements as mp

from ketjit._base.errors import located
from ketjit._compat import pennylane_internals
from ketjit._measurements.readouts import Later, Readouts
from ketjit._primitives.guards import refuse_derivative


class DiscardedWeightMP(mp.SampleMeasurement, mp.StateMeasurement):
    """PennyLane's own simulators, which these methods serve, are exact."""

    @property
    def numeric_type(self) -> type:
        return float

    def shape(self, shots: int | None = None, num_device_wires: int = 0) -> tuple[int, ...]:
        return ()

    def process_state(self, *args: object, **kwargs: object) -> float:
        return 0.0

    process_density_matrix = process_samples = process_counts = process_state


def discarded_weight() -> qml.measurements.MeasurementProcess:
    """A measurement of the total weight that truncation has dropped, from 0 to 1.

    It is 0 on an exact simulator. A QNode that returns it raises no `TruncationWarning`.
    """
    return DiscardedWeightMP()


def read(out: Readouts) -> Later:
    target = out.builder.target
    if not target.built_in and any(pennylane_internals.bond_limits_of(target.device)):
        problem = f"{target.device.name} does not tell what it drops unless it is built in"
        raise out.builder.error(f"discarded_weight cannot be measured, since {problem}.")
    weight = out.discarded_weight()
    message = "discarded_weight has no derivative. Return it as auxiliary data."
    message = located(message, out.builder.site)
    return lambda: refuse_derivative(weight(), weight() > 0, message)
