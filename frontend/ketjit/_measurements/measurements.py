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

from ketjit._base.jaxpr_tools import is_traced
from ketjit._base.memory import require_room
from ketjit._capture import copies, subclasses
from ketjit._capture.builder import as_array
from ketjit._compat import pennylane_internals
from ketjit._measurements import (
    observables,
    of_outcomes,
    of_the_state,
    products,
    tallies,
    truncation,
)
from ketjit._measurements.context import Context
from ketjit._measurements.hermiticity import require_hermitian
from ketjit._measurements.paulis import PauliSum, kron
from ketjit._measurements.readouts import Later, Readouts
from ketjit._operators import amplitudes, formulas, matrices

_MOST_SAMPLED_WIRES = 13  # Of a matrix that must be diagonalised.
_MOST_WIRES_OF_A_PROJECTOR = 8  # On more, its state is undone by gates, and not by a matrix.
_MOST_LISTED_WIRES = 30  # On more, the probabilities of all basis states do not fit.
_UNTOUCHED = "Z"
_BasisProjector = qml.ops.qubit.observables.BasisStateProjector
_StateProjector = qml.ops.qubit.observables.StateVectorProjector
_MADE_OF_PARTS = qml.ops.CompositeOp, qml.ops.SymbolicOp
_ROTATIONS = {"X": qml.X, "Y": qml.Y, "Z": qml.Z}


@dataclass
class Measured:
    """`basis` names what each wire needs. Measurements that agree on it share an execution."""

    read: Callable[[Readouts], Later]
    basis: dict[Any, Hashable] = field(default_factory=dict)
    rotations: dict[Hashable, list[Any]] = field(default_factory=dict)
    is_worst_of_runs: bool = False  # Every execution reads it, and the largest value counts.


@dataclass
class Plan:
    """The parts of one measurement, and the function of their results that gives its own."""

    parts: list[Measured]
    combine: Callable[..., Any] = lambda result: result


def plan(measurement: Any, context: Context) -> Plan:
    if isinstance(measurement, truncation.DiscardedWeightMP):
        return Plan([Measured(truncation.read, is_worst_of_runs=True)])
    if measurement.obs is not None and not _has_own_processing(measurement, context):
        require_hermitian(measurement, context.builder)
    of_values = isinstance(measurement, mp.ExpectationMP | mp.VarianceMP | mp.SampleMP)
    if of_values and isinstance(context.target.device, qml.devices.NullQubit):
        # Its results are zeros, not those of the state that its samples suggest.
        return Plan([_single(measurement, context)], lambda result: abs(result) * 0)
    is_mean = isinstance(measurement, mp.ExpectationMP) and measurement.obs is not None
    if not is_mean or _has_own_processing(measurement, context):
        return Plan([_single(measurement, context)])
    rest, wide = products.split(measurement.obs)
    if not wide:
        return Plan([_single(measurement, context)])
    terms = [*wide, *([] if rest is None else [(1.0, rest)])]
    for weight, _ in terms:
        if np.ndim(weight):
            raise context.error("a product of many observables cannot have a batch of weights.")
    return Plan(
        [_single(mp.ExpectationMP(term), context) for _, term in terms],
        lambda *means: sum(weight.real * mean for (weight, _), mean in zip(terms, means)),
    )


def _single(measurement: Any, context: Context) -> Measured:
    sampled = isinstance(measurement, mp.SampleMP | mp.CountsMP)
    linear = isinstance(measurement, mp.ExpectationMP | mp.VarianceMP | mp.ProbabilityMP)
    name = type(measurement).__name__.removesuffix("MP")
    if _has_own_processing(measurement, context):
        return _processed_by_itself(measurement, context)
    if sampled and not context.shots:
        raise context.error(f"qml.{name.lower()} needs shots. Set them with qml.set_shots.")
    if measurement.mv is not None and (sampled or linear):
        return Measured(functools.partial(of_outcomes.statistic, measurement, context))
    if sampled or linear:
        return _observed(measurement, context)
    readers = of_the_state.READERS
    reader = readers.get(type(measurement)) or readers.get(subclasses.library_class(measurement))
    if reader is None:
        raise context.error(f"the measurement {name} cannot be compiled.")
    if context.shots:
        raise context.error(f"the measurement {name} needs the exact state, so it takes no shots.")
    read = functools.partial(reader, measurement, context)
    return Measured(read, dict.fromkeys(measurement.wires or context.wires, _UNTOUCHED))


def _processor(context: Context) -> str:
    """The method by which PennyLane's device would get a measurement's result."""
    if context.shots:
        return "process_samples"
    return "process_density_matrix" if context.target.gives_density else "process_state"


def _has_own_processing(measurement: Any, context: Context) -> bool:
    methods = _processor(context), "eigvals", "diagonalizing_gates"
    # One that knows only state vectors must not pass for its base class on a density matrix.
    return subclasses.overrides(
        measurement, *methods, *(() if context.shots else ["process_state"])
    )


def _processed_by_itself(measurement: Any, context: Context) -> Measured:
    name, method = type(measurement).__name__, _processor(context)
    wires = qml.wires.Wires(context.wires)
    refusal = context.error(
        f"the measurement {name} cannot be compiled: its {method} must take traced arrays, in a "
        "circuit without readout error or mid-circuit measurements."
    )
    lacks_it = (
        not context.shots
        and context.target.gives_density
        and not subclasses.overrides(measurement, method)
    )
    if measurement.mv is not None or context.target.readout_error or lacks_it:
        raise refusal

    def read(out: Readouts) -> Later:
        if out.builder.facts.random and not context.shots:
            raise refusal
        raw = (
            out.samples(wires, context.shots)
            if context.shots
            else of_the_state.whole_state(None, context, out)
        )

        def result() -> Any:
            try:
                return getattr(measurement, method)(
                    raw().astype(int) if context.shots else raw(), wires
                )
            except (AttributeError, NotImplementedError, TypeError) as error:
                raise refusal from error

        return result

    gates = measurement.diagonalizing_gates()
    key = _basis_key(gates) if gates else _UNTOUCHED
    return Measured(read, dict.fromkeys(wires, key), {(key,): gates} if gates else {})


def _basis_key(gates: Sequence[Any]) -> Hashable:
    """Equal only for the same change of basis."""
    if not all(matrices.is_constant(gate) and gate.has_matrix for gate in gates):
        return object()
    with jax.core.eval_context():
        return tuple((tuple(map(_wire_key, g.wires)), _entries(g)) for g in gates)


def _entries(gate: Any) -> bytes:
    is_diagonal = type(gate) is qml.DiagonalQubitUnitary
    return np.asarray(gate.data[0] if is_diagonal else gate.matrix()).tobytes()


def _wire_key(wire: Any) -> Hashable:
    return (id(wire), None) if is_traced(wire) else wire


def _eigenbasis(measurement: Any, context: Context) -> tuple[list[Any], Any]:
    """The gates that lead to it, and the eigenvalues, as PennyLane orders them."""
    obs = copies.with_numpy_constants(measurement.obs)
    (weight, first), *others = observables.terms(obs)
    is_wide = type(first) is _StateProjector and len(obs.wires) > _MOST_WIRES_OF_A_PROJECTOR
    # Probabilities and counts also show which basis PennyLane chooses for the eigenvalue 0.
    shows_basis = isinstance(measurement, mp.ProbabilityMP | mp.CountsMP)
    needs_values = not shows_basis or tallies.is_wanted(measurement, context)
    if is_wide and not others and not shows_basis and not weight.ndim:
        state = as_array(first.data[0])
        value = weight.real * (abs(state) ** 2).sum()
        gates = amplitudes.unpreparation(state, list(obs.wires))
        return gates, value * (np.arange(len(state)) == 0)
    parts = list(subclasses.parts_of(obs))
    composites = [x for x in parts if isinstance(x, qml.ops.CompositeOp)]
    whole = [x for x in composites if x.has_overlapping_wires]
    whole += [x for x in parts if x.data and not isinstance(x, (*_MADE_OF_PARTS, _BasisProjector))]
    if (widest := max((len(x.wires) for x in whole), default=0)) > _MOST_SAMPLED_WIRES:
        raise context.error(f"{obs.name} has a matrix on {widest} wires, too many to diagonalise.")
    if needs_values:
        require_room(8 << len(obs.wires), context.builder.site)
    stale = [x for x in parts if subclasses.is_redefined(x)]
    if any(not subclasses.overrides(x, *subclasses.SPECTRUM) for x in stale):
        obs = qml.Hermitian(observables.matrix_of(obs, context.builder), obs.wires)
    if not obs.has_diagonalizing_gates:
        raise context.error(f"{obs.name} has no diagonalizing gates, so it cannot be sampled.")
    with pennylane_internals.without_cached_eigenbases(composites):
        gates = formulas.checked(obs.diagonalizing_gates, obs, context.builder)
        return gates, as_array(obs.eigvals()).real if needs_values else None


def _observed(measurement: Any, context: Context) -> Measured:
    obs = measurement.obs
    sentence = None if obs is None else subclasses.pauli_rep(obs)
    is_word = sentence is not None and len(sentence) == 1
    by_matching = (
        type(obs) is _BasisProjector
        and context.shots
        and len(obs.wires) > _MOST_LISTED_WIRES
        and isinstance(measurement, mp.ExpectationMP | mp.VarianceMP | mp.SampleMP)
    )
    is_moment = isinstance(measurement, mp.ExpectationMP | mp.VarianceMP)
    if is_moment and obs is not None and not by_matching:
        if products.is_wide(obs):
            return _wide_product(measurement, context)
        # As on PennyLane's devices, each shot then gives an eigenvalue.
        by_eigenvalue = (context.shots or context.target.readout_error) and (
            context.rotates if is_word else sentence is None and obs.has_diagonalizing_gates
        )
        if not (by_eigenvalue and matrices.is_constant(obs) and obs.batch_size is None):
            read = functools.partial(_moments, measurement)
            return Measured(read, dict.fromkeys(obs.wires, _UNTOUCHED))

    wires = list(measurement.wires or context.wires)
    basis: dict[Any, Hashable] = dict.fromkeys(wires, _UNTOUCHED)
    rotations: dict[Hashable, list[Any]] = {}
    word = values = None
    if is_word:
        ((word, _),) = obs.pauli_rep.items()
        basis.update(word)
        rotations = {w: _ROTATIONS[letter](w).diagonalizing_gates() for w, letter in word.items()}
    elif obs is not None and not by_matching:
        gates, values = _eigenbasis(measurement, context)
        if gates:
            key = _basis_key(gates)
            basis, rotations = dict.fromkeys(wires, key), {(key,): gates}
    elif obs is None and (given := measurement.eigvals()) is not None:
        values = as_array(given).real
    if error := context.target.readout_error:
        basis = {wire: (key, "noisy") for wire, key in basis.items()}
        rotations.update({(wire, "noise"): [qml.BitFlip(error, wire)] for wire in wires})
    if by_matching:
        return Measured(functools.partial(_matches, measurement, context), basis, rotations)
    read = functools.partial(_in_basis, measurement, context, wires, word, values)
    return Measured(read, basis, rotations)


def _matches(measurement: Any, context: Context, out: Readouts) -> Later:
    """For the projector on a basis state, from the shots that show it."""
    observables.require_bits(measurement.obs, out.builder)
    bits = out.samples(measurement.wires, context.shots)

    def result() -> jax.Array:
        values = (bits() == as_array(measurement.obs.data[0])).all(-1).astype(float)
        if isinstance(measurement, mp.SampleMP):
            return values.astype(pennylane_internals.sample_dtype(measurement) or float)
        return values.mean(-1) if isinstance(measurement, mp.ExpectationMP) else values.var(-1)

    return result


def _wide_product(measurement: Any, context: Context) -> Measured:
    bases = products.Eigenbases(measurement.obs, context.builder)

    def read(out: Readouts) -> Later:
        first = bases.moment(1, out)
        if isinstance(measurement, mp.ExpectationMP):
            return first
        second = bases.moment(2, out)
        return lambda: second() - first() ** 2

    key = _basis_key(bases.gates)
    return Measured(read, dict.fromkeys(measurement.wires, key), {(key,): bases.gates})


def _moments(measurement: Any, out: Readouts) -> Later:
    first = observables.expectation(measurement.obs, out)
    if isinstance(measurement, mp.ExpectationMP):
        return first
    second = observables.second_moment(measurement.obs, out)
    return lambda: second() - first() ** 2


def _in_basis(
    measurement: Any, context: Context, wires: list[Any], word: Any, values: Any, out: Readouts
) -> Later:
    if isinstance(measurement, mp.ProbabilityMP):
        return out.probabilities(wires)
    obs = measurement.obs

    def eigenvalues(bits: Any) -> Any:
        if word is None:
            return jnp.asarray(values)[bits.astype(int) @ (1 << np.arange(len(wires))[::-1])]
        signs = np.array([wire in word for wire in wires], int)
        return jnp.real(obs.pauli_rep[word]) * (1.0 - 2 * (bits @ signs % 2))

    has_values = word is not None or values is not None
    if tallies.is_wanted(measurement, context):
        if word is not None:
            values = as_array(obs.pauli_rep[word]).real * np.array([1.0, -1.0][: 1 + bool(word)])
        keys = eigenvalues if has_values else None
        return tallies.of_wires(measurement, context, wires, keys, values, out)
    if isinstance(measurement, mp.CountsMP):
        return tallies.as_arrays(out.probabilities(wires), context, out)
    if isinstance(measurement, mp.SampleMP):
        bits, dtype = (
            out.samples(wires, context.shots),
            pennylane_internals.sample_dtype(measurement),
        )
        if has_values:
            return lambda: eigenvalues(bits()).astype(dtype or float)
        return lambda: bits().astype(dtype or int)
    if word is not None and not context.target.readout_error:
        weight = as_array(obs.pauli_rep[word]).real
        first = out.pauli_expectation(PauliSum(list(word), np.full((1, len(word)), 3), [weight]))
        second: Later = lambda: weight**2  # noqa: E731
    else:
        probabilities = out.probabilities(wires)
        if word is not None:
            parities = kron([1, -1 if wire in word else 1] for wire in wires)
            values = as_array(obs.pauli_rep[word]).real * parities
        first, second = (lambda: probabilities() @ values), (lambda: probabilities() @ values**2)
    return first if isinstance(measurement, mp.ExpectationMP) else lambda: second() - first() ** 2


def plan_value(value: Any) -> Measured:
    """A classical value that the QNode returns as it is, and that only the circuit knows."""
    return Measured(functools.partial(of_outcomes.raw_value, value))
