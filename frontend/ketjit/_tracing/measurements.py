"""Turns each measurement into a change of basis, readouts, and the code that follows them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from pennylane import measurements as mp

from ketjit import _jax, _pennylane
from ketjit._errors import CompileError, located
from ketjit._jaxprs import is_traced
from ketjit._staging.nodes import node_p
from ketjit._tracing import entropy, observables
from ketjit._tracing.builder import as_array
from ketjit._tracing.operators import value_of
from ketjit._tracing.paulis import PauliSum, kron
from ketjit._tracing.readouts import Later, Readouts
from ketjit._tracing.target import Target

_UNTOUCHED = "Z"
_ROTATIONS = {"X": qml.X, "Y": qml.Y, "Z": qml.Z}


@dataclass
class Measured:
    """`basis` names what each wire needs. Measurements that agree on it share an execution."""

    read: Callable[[Readouts], Later]
    basis: dict[Any, Hashable] = field(default_factory=dict)
    rotations: dict[Hashable, list[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Context:
    target: Target
    wires: Sequence[Any]  # All of them, in the order of the results.
    shots: int
    rotates: bool  # Whether single shots are returned in some observable's basis.
    site: str

    def error(self, message: str) -> CompileError:
        return CompileError(located(message, self.site))


def plan(measurement: Any, context: Context) -> Measured:
    sampled = isinstance(measurement, mp.SampleMP | mp.CountsMP)
    linear = isinstance(measurement, mp.ExpectationMP | mp.VarianceMP | mp.ProbabilityMP)
    name = type(measurement).__name__.removesuffix("MP")
    if sampled and not context.shots:
        raise context.error(f"qml.{name.lower()} needs shots. Set them with qml.set_shots.")
    if measurement.mv is not None and (sampled or linear):
        return Measured(functools.partial(_classical, measurement, context))
    if sampled or linear:
        return _observed(measurement, context)
    if type(measurement) not in _OF_THE_STATE:
        raise context.error(f"the measurement {name} cannot be compiled.")
    if context.shots:
        raise context.error(f"the measurement {name} needs the exact state, so it takes no shots.")
    read = functools.partial(_OF_THE_STATE[type(measurement)], measurement, context)
    return Measured(read, dict.fromkeys(measurement.wires or context.wires, _UNTOUCHED))


def _observed(measurement: Any, context: Context) -> Measured:
    obs = measurement.obs
    if isinstance(measurement, mp.ExpectationMP | mp.VarianceMP) and obs is not None:
        constant = not any(map(is_traced, obs.data))
        is_word = obs.pauli_rep is not None and len(obs.pauli_rep) == 1
        # As on PennyLane's devices, each shot then gives an eigenvalue.
        by_eigenvalue = (context.shots or context.target.readout_error) and (
            context.rotates if is_word else obs.pauli_rep is None and obs.has_diagonalizing_gates
        )
        if not (constant and by_eigenvalue and obs.batch_size is None):
            read = functools.partial(_moments, measurement)
            return Measured(read, dict.fromkeys(obs.wires, _UNTOUCHED))

    wires = list(measurement.wires or context.wires)
    basis: dict[Any, Hashable] = dict.fromkeys(wires, _UNTOUCHED)
    rotations: dict[Hashable, list[Any]] = {}
    word = None
    if obs is not None and obs.pauli_rep is not None and len(obs.pauli_rep) == 1:
        ((word, _),) = obs.pauli_rep.items()
        basis.update(word)
        rotations = {w: _ROTATIONS[letter](w).diagonalizing_gates() for w, letter in word.items()}
    elif obs is not None:
        if not obs.has_diagonalizing_gates:
            raise context.error(f"{obs.name} has no diagonalizing gates, so it cannot be sampled.")
        if gates := obs.diagonalizing_gates():
            key = id(obs) if any(map(is_traced, obs.data)) else obs.hash
            basis, rotations = dict.fromkeys(wires, key), {(key,): gates}
    if error := context.target.readout_error:
        basis = {wire: (key, "noisy") for wire, key in basis.items()}
        rotations.update({(wire, "noise"): [qml.BitFlip(error, wire)] for wire in wires})
    read = functools.partial(_in_basis, measurement, context, wires, word)
    return Measured(read, basis, rotations)


def _moments(measurement: Any, out: Readouts) -> Later:
    first = observables.expectation(measurement.obs, out)
    if isinstance(measurement, mp.ExpectationMP):
        return first
    second = observables.second_moment(measurement.obs, out)
    return lambda: second() - first() ** 2


def _in_basis(
    measurement: Any, context: Context, wires: list[Any], word: Any, out: Readouts
) -> Later:
    if isinstance(measurement, mp.ProbabilityMP):
        return out.probabilities(wires)
    if isinstance(measurement, mp.CountsMP):
        return _counts(out.probabilities(wires), context, out)
    obs = measurement.obs
    if isinstance(measurement, mp.SampleMP):
        bits, dtype = out.samples(wires), _pennylane.sample_dtype(measurement)
        if word is not None:
            signs = np.array([wire in word for wire in wires], int)
            weight = jnp.real(obs.pauli_rep[word])
            return lambda: (weight * (1 - 2 * (bits() @ signs % 2))).astype(dtype or float)
        if (values := _eigenvalues(measurement)) is None:
            return lambda: bits().astype(dtype or int)
        places = 1 << np.arange(len(wires))[::-1]
        return lambda: jnp.asarray(values)[bits().astype(int) @ places].astype(dtype or float)
    if word is not None and not context.target.readout_error:
        weight = as_array(obs.pauli_rep[word]).real
        first = out.pauli_expectation(PauliSum(list(word), np.full((1, len(word)), 3), [weight]))
        second: Later = lambda: weight**2  # noqa: E731
    else:
        values, probabilities = _eigenvalues(measurement), out.probabilities(wires)
        if word is not None:
            parities = kron([1, -1 if wire in word else 1] for wire in wires)
            values = as_array(obs.pauli_rep[word]).real * parities
        first, second = (lambda: probabilities() @ values), (lambda: probabilities() @ values**2)
    return first if isinstance(measurement, mp.ExpectationMP) else lambda: second() - first() ** 2


def _eigenvalues(measurement: Any) -> Any:
    values = measurement.eigvals()
    return None if values is None else as_array(values).real


def _counts(frequencies: Later, context: Context, out: Readouts) -> Later:
    out.refuse_derivative("qml.counts")

    def result() -> Any:
        counts = jnp.round(frequencies() * context.shots).astype(int)
        return jnp.broadcast_to(jnp.arange(counts.shape[-1]), counts.shape), counts

    return result


def _classical(measurement: Any, context: Context, out: Readouts) -> Later:
    """Statistics of values that come from mid-circuit measurements."""
    given = measurement.mv
    if isinstance(given, list):
        value = jnp.stack([value_of(item, out.builder) for item in given])
    else:
        value = jnp.asarray(value_of(given, out.builder))
    if isinstance(measurement, mp.SampleMP):
        samples, dtype = out.value_samples(value), _pennylane.sample_dtype(measurement)
        return lambda: samples().astype(dtype or (float if value.dtype.kind == "f" else int))
    if isinstance(measurement, mp.ExpectationMP):
        return out.mean(value)
    if isinstance(measurement, mp.VarianceMP):
        first, second = out.mean(value), out.mean(value.astype(float) ** 2)
        return lambda: second() - first() ** 2
    if value.dtype != bool:
        raise context.error(
            f"qml.probs and qml.counts take measured bits, not {value.dtype} values."
        )
    index = value.ravel().astype(int) @ (1 << np.arange(value.size)[::-1])
    frequencies = out.mean(jnp.arange(2**value.size) == index)
    return (
        _counts(frequencies, context, out) if isinstance(measurement, mp.CountsMP) else frequencies
    )


def nodes_behind(value: Any) -> list[Any]:
    """The measurements, loops and branches of the circuit on which a classical value depends."""
    return [params["node"] for params in _jax.upstream_params(value, node_p)]


def plan_value(value: Any) -> Measured:
    """A classical value that the QNode returns as it is, and that only the circuit knows."""

    def read(out: Readouts) -> Later:
        out.one_branch |= (
            any(node.random for node in nodes_behind(value)) and out.builder.facts.random
        )
        if value.dtype.kind == "c":
            real, imaginary = out.mean(value.real), out.mean(value.imag)
            return lambda: jax.lax.complex(real(), imaginary()).astype(value.dtype)
        mean = out.mean(value)
        return lambda: (mean() if value.dtype.kind == "f" else jnp.round(mean())).astype(
            value.dtype
        )

    return Measured(read)


def _state(measurement: Any, context: Context, out: Readouts) -> Later:
    if context.target.mixed:
        return out.density(context.wires)
    state, indices = out.state(), context.target.indices
    order = [indices[wire] for wire in dict.fromkeys([*context.wires, *indices])]
    if order == sorted(order):
        return state

    def reordered() -> Any:
        batch = state().shape[:-1]
        axes = [0, *(1 + k for k in order)]
        return state().reshape(-1, *[2] * len(order)).transpose(axes).reshape(*batch, -1)

    return reordered


def _entropy(wires: Sequence[Any], base: float | None, out: Readouts) -> Later:
    density = out.density(wires)
    return lambda: entropy.von_neumann(density()) / (np.log(base) if base else 1.0)


def _mutual_information(measurement: Any, context: Context, out: Readouts) -> Later:
    first, second = map(list, measurement.raw_wires)
    a, b, both = (_entropy(w, measurement.log_base, out) for w in (first, second, first + second))
    return lambda: a() + b() - both()


def _purity(measurement: Any, context: Context, out: Readouts) -> Later:
    density = out.density(measurement.wires)
    return lambda: jnp.sum(density().real ** 2 + density().imag ** 2, (-1, -2))


_OF_THE_STATE: dict[type, Callable[[Any, Context, Readouts], Later]] = {
    mp.StateMP: _state,
    mp.DensityMatrixMP: lambda m, context, out: out.density(m.wires),
    mp.PurityMP: _purity,
    mp.VnEntropyMP: lambda m, context, out: _entropy(m.wires, m.log_base, out),
    mp.MutualInfoMP: _mutual_information,
}
