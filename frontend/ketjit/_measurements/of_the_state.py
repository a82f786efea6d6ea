"""Measurements that are functions of the exact state."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from pennylane import measurements as mp

from ketjit._base.errors import located
from ketjit._capture.target import NeedsOwnDevice
from ketjit._measurements import entropy
from ketjit._measurements.context import Context
from ketjit._measurements.readouts import Later, Readouts
from ketjit._operators import spectral
from ketjit_mlir.simulators import STABILIZER


class AmplitudesMP(mp.StateMP):
    """The state vector on any device, with the wires in the register's order."""


class FinalStateMP(mp.StateMP):
    """Marks the state whose metric the runtime is to compute. Its result is empty."""


def whole_state(measurement: Any, context: Context, out: Readouts) -> Later:
    if context.target.own_method == STABILIZER.name and not context.target.options.simulator:
        raise NeedsOwnDevice  # Its state is a tableau, or a vector with a phase of its choice.
    if context.target.gives_density:
        return out.density(context.wires)
    state, indices = out.state(), context.target.indices
    if not indices:  # The register has one wire all the same.
        return lambda: state()[..., :1]
    order = [indices[wire] for wire in dict.fromkeys([*context.wires, *indices])]
    if order == sorted(order):
        return state

    def reordered() -> Any:
        batch = state().shape[:-1]
        axes = [0, *(1 + k for k in order)]
        return state().reshape(-1, *[2] * len(order)).transpose(axes).reshape(*batch, -1)

    return reordered


def _entropy(wires: Sequence[Any], base: float | None, name: str, out: Readouts) -> Later:
    density, target = out.density(wires), out.builder.target
    message = (
        f"{name} has an infinite derivative here: an eigenvalue of its density matrix is zero, "
        "and does not stay so."
    )
    message = located(message, out.builder.site)

    def result() -> Any:
        matrix = density()
        value = entropy.von_neumann(matrix)
        suspects = {message: entropy.is_singular(matrix)}
        tolerance = jnp.finfo(matrix.dtype).eps ** 0.4
        (zero,) = target.edges.noise.watch(
            [spectral.null_weight(matrix)], suspects, False, tolerance
        )
        return (value + zero) / (np.log(base) if base else 1.0)

    return result


def _mutual_information(measurement: Any, context: Context, out: Readouts) -> Later:
    first, second = map(list, measurement.raw_wires)
    parts = first, second, first + second
    a, b, both = (_entropy(w, measurement.log_base, "qml.mutual_info", out) for w in parts)
    return lambda: a() + b() - both()


def _purity(measurement: Any, context: Context, out: Readouts) -> Later:
    density = out.density(measurement.wires)
    return lambda: jnp.sum(density().real ** 2 + density().imag ** 2, (-1, -2))


READERS: dict[type, Callable[[Any, Context, Readouts], Later]] = {
    mp.StateMP: whole_state,
    AmplitudesMP: lambda m, context, out: out.state(),
    FinalStateMP: lambda m, context, out: out.final_state(),
    mp.DensityMatrixMP: lambda m, context, out: out.density(m.wires),
    mp.PurityMP: _purity,
    mp.VnEntropyMP: lambda m, context, out: _entropy(m.wires, m.log_base, "qml.vn_entropy", out),
    mp.MutualInfoMP: _mutual_information,
}
