"""Results that are classical values, which may come from mid-circuit measurements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from pennylane import measurements as mp

from ketjit._compat import pennylane_internals
from ketjit._measurements import tallies
from ketjit._measurements.context import Context
from ketjit._measurements.readouts import Later, Readouts
from ketjit._operators.markers import value_of
from ketjit._staging.nodes import nodes_behind


def statistic(measurement: Any, context: Context, out: Readouts) -> Later:
    given = measurement.mv
    if tallies.is_wanted(measurement, context):
        return tallies.of_values(measurement, out)
    parts = [value_of(x, out.builder) for x in (given if isinstance(given, list) else [given])]
    is_counts = isinstance(measurement, mp.CountsMP)
    if wires := _closing_wires(measurement, parts, out):
        found = out.probabilities(wires)
        if isinstance(measurement, mp.ExpectationMP):
            return lambda: found()[..., 1]
        return tallies.as_arrays(found, context, out) if is_counts else found
    value = jnp.stack(parts) if isinstance(given, list) else jnp.asarray(parts[0])
    if isinstance(measurement, mp.SampleMP):
        samples = _by_parts(out.value_samples, value)
        usual = {"f": float, "c": complex}.get(value.dtype.kind, int)
        dtype = pennylane_internals.sample_dtype(measurement) or usual
        return lambda: samples().astype(dtype)
    if isinstance(measurement, mp.ExpectationMP):
        return _by_parts(out.mean, value)
    if isinstance(measurement, mp.VarianceMP):
        first = _by_parts(out.mean, value)
        second = out.mean(_square(value if value.dtype.kind == "c" else value.astype(float)))
        return lambda: second() - _square(first())
    if value.dtype != bool:
        raise context.error(
            f"qml.probs and qml.counts take measured bits, not {value.dtype} values. "
            'With qjit(counts="dict"), qml.counts takes any real number.'
        )
    index = value.ravel().astype(int) @ (1 << np.arange(value.size)[::-1])
    frequencies = out.mean(jnp.arange(2**value.size) == index)
    return tallies.as_arrays(frequencies, context, out) if is_counts else frequencies


def raw_value(value: jax.Array, out: Readouts) -> Later:
    is_random = any(node.random for node in nodes_behind(value))
    out.one_branch |= is_random and out.builder.facts.random
    if value.dtype.kind in "iu":
        return _exact_integers(value, out)
    mean = _by_parts(out.mean, value)
    return lambda: (jnp.round(mean()) if value.dtype == bool else mean()).astype(value.dtype)


def _exact_integers(value: jax.Array, out: Readouts) -> Later:
    """A real holds only 53 bits, and a mean carries the rounding errors of the state's norm."""
    is_long = value.dtype.itemsize == 8
    means = [out.mean(x) for x in ([value >> 32, value & 0xFFFFFFFF] if is_long else [value])]
    norm = out.mean(np.ones((1,) * value.ndim))

    def result() -> jax.Array:
        scale = jnp.where(norm() > 0, norm(), 1)
        parts = [jnp.round(mean() / scale).astype(value.dtype) for mean in means]
        return parts[0] << 32 | parts[1] if is_long else parts[0]

    return result


def _by_parts(read: Callable[[jax.Array], Later], value: jax.Array) -> Later:
    """Readouts take only reals."""
    if value.dtype.kind != "c":
        return read(value)
    real, imaginary = read(value.real), read(value.imag)
    return lambda: jax.lax.complex(real(), imaginary())


def _square(value: jax.Array) -> jax.Array:
    return value.real**2 + value.imag**2 if value.dtype.kind == "c" else value**2


def _closing_wires(measurement: Any, bits: list[Any], out: Readouts) -> list[Any]:
    """The wires that still hold these bits, if reading those spares the branches."""
    target = out.builder.target
    is_mean = isinstance(measurement, mp.ExpectationMP) and not isinstance(measurement.mv, list)
    is_linear = is_mean or isinstance(measurement, mp.ProbabilityMP | mp.CountsMP)
    if not is_linear or not target.built_in or target.options.watcher or target.options.target:
        return []
    places, labels = list(map(out.builder.wire_holding, bits)), list(target.indices)
    wires = [labels[place] for place in dict.fromkeys(places) if place is not None]
    return wires if len(wires) == len(bits) else []
