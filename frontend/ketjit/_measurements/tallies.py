"""`qml.counts`: arrays while the program runs, and under `counts="dict"` dictionaries after it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base.errors import CompileError, located
from ketjit._base.memory import require_room
from ketjit._base.tracing_state import current_options
from ketjit._compat import jax_internals
from ketjit._measurements.context import Context
from ketjit._measurements.readouts import Later, Readouts
from ketjit._operators.markers import value_of

_BYTES_OF_AN_ENTRY = 200  # In a dictionary.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Tally:
    """Rows of outcomes, with how many shots each stands for. Any leading axes are a batch.

    Traced code can use it as the usual pair of arrays.
    """

    bits: Any
    weights: Any
    values: Any = None  # The keys of the rows, unless those are their bits.
    spectrum: Any = None  # All the values that there are, if they are wanted.
    all_outcomes: bool = field(default=False, metadata={"static": True})

    def __iter__(self) -> Iterator[jax.Array]:
        if self.bits is None:
            raise CompileError(located("only counts of bits have a form as arrays."))
        *batch, rows, width = self.bits.shape
        require_room(16 * 2**width * int(np.prod(batch)), "")
        index = (self.bits.astype(int) @ (1 << np.arange(width)[::-1])).reshape(-1, rows)
        count = jax.vmap(lambda x, weights: jnp.bincount(x, weights, length=2**width))
        counts = count(index, self.weights.reshape(-1, rows)).reshape(*batch, -1)
        return iter((jnp.broadcast_to(jnp.arange(2**width), counts.shape), counts))

    def __getitem__(self, index: int) -> jax.Array:
        return tuple(self)[index]

    def __len__(self) -> int:
        return 2


def is_wanted(measurement: Any, context: Context) -> bool:
    """Whether the measurement is to give a `Tally`."""
    is_counts = isinstance(measurement, qml.measurements.CountsMP)
    return is_counts and context.target.options.counts == "dict"


def as_arrays(frequencies: Later, context: Context, out: Readouts) -> Later:
    out.refuse_derivative("qml.counts")

    def result() -> tuple[jax.Array, jax.Array]:
        counts = jnp.round(frequencies() * context.shots).astype(int)
        return jnp.broadcast_to(jnp.arange(counts.shape[-1]), counts.shape), counts

    return result


def of_wires(
    measurement: Any,
    context: Context,
    wires: list[Any],
    eigenvalues: Callable[[Any], Any] | None,
    spectrum: Any,
    out: Readouts,
) -> Later:
    """`eigenvalues` gives the eigenvalues for rows of bits."""
    width, shots = len(wires), context.shots
    if measurement.all_outcomes and eigenvalues is None:
        require_room(_BYTES_OF_AN_ENTRY * 2**width, out.builder.site)
    is_dense = 2**width <= shots
    raw = out.probabilities(wires) if is_dense else out.samples(wires, shots)
    out.refuse_derivative("qml.counts")

    def result() -> Tally:
        if is_dense:
            weights = jnp.round(raw() * shots).astype(int)
            rows = jnp.arange(2**width)[:, None] >> np.arange(width)[::-1] & 1
            bits = jnp.broadcast_to(rows.astype(np.int8), (*weights.shape, width))
        else:
            bits = raw().astype(np.int8)
            weights = jnp.ones(bits.shape[:-1], int)
        if eigenvalues is None:
            return Tally(bits, weights, all_outcomes=measurement.all_outcomes)
        return Tally(bits, weights, eigenvalues(bits), _wanted(measurement, spectrum, weights))

    return result


def of_values(measurement: Any, out: Readouts) -> Later:
    """For what mid-circuit measurements give: a list of bits, or one number."""
    given = measurement.mv
    listed = [value_of(x, out.builder) for x in given] if isinstance(given, list) else None
    value = jnp.asarray(value_of(given, out.builder) if listed is None else listed)
    is_bit, spectrum = value.dtype == bool, np.arange(2.0)
    if not is_bit and isinstance(measurement.mv, qml.ops.MeasurementValue):
        spectrum = measurement.eigvals()
    elif not is_bit and (value.ndim or measurement.all_outcomes):
        raise out.builder.error(
            f"qml.counts of {value.dtype} values takes a single one, and no all_outcomes."
        )
    if value.dtype.kind == "c":
        raise out.builder.error("qml.counts takes no complex values.")
    samples = out.value_samples(value.ravel())
    out.refuse_derivative("qml.counts")

    def result() -> Tally:
        rows = samples()
        bits, weights = rows.astype(np.int8) if is_bit else None, jnp.ones(rows.shape[:-1], int)
        if value.ndim:
            return Tally(bits, weights, all_outcomes=measurement.all_outcomes)
        values = rows[..., 0].astype(float)
        return Tally(bits, weights, values, _wanted(measurement, spectrum, weights))

    return result


def _wanted(measurement: Any, spectrum: Any, weights: Any) -> Any:
    if not measurement.all_outcomes:
        return None
    return jnp.broadcast_to(spectrum, (*weights.shape[:-1], len(spectrum)))


def for_the_caller(result: Any) -> Any:
    """Dictionaries outside any trace, and inside one what the code around the call expects."""
    options = current_options()
    if options and options.counts == "dict":
        return result
    if options or jax_internals.is_inside_a_trace():
        return _replaced(result, tuple)
    return _replaced(result, lambda tally: _dictionary(jax.tree.map(_as_numpy, tally)))


def _as_numpy(leaf: Any) -> Any:
    """Outside a trace, PennyLane's conversion needs a name that newer versions of JAX lack."""
    return np.asarray(leaf) if isinstance(leaf, jax.Array) else qml.math.toarray(leaf)


def _replaced(result: Any, change: Callable[[Tally], Any]) -> Any:
    def is_tally(node: Any) -> bool:
        return isinstance(node, Tally)

    return jax.tree.map(lambda x: change(x) if is_tally(x) else x, result, is_leaf=is_tally)


def _dictionary(tally: Tally) -> Any:
    if tally.weights.ndim > 1:
        rows = range(len(tally.weights))
        return [_dictionary(jax.tree.map(lambda x, k=k: x[k], tally)) for k in rows]
    seen = tally.weights > 0
    if tally.values is None:
        width = tally.bits.shape[1]
        keys = np.ascontiguousarray(tally.bits[seen] + ord("0"), np.uint8).view(f"S{width}").ravel()
        every: Any = (f"{k:0{width}b}" for k in range(2**width * tally.all_outcomes))
    else:
        keys, every = tally.values[seen], () if tally.spectrum is None else tally.spectrum.tolist()
    distinct, places = np.unique(keys, return_inverse=True)
    counts = np.bincount(places, tally.weights[seen]).astype(int)
    names = distinct.astype(str) if tally.values is None else distinct
    return dict.fromkeys(every, 0) | dict(zip(names.tolist(), counts.tolist()))
