"""Turns PennyLane's operators into gates of the table, decomposing them where needed."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import scipy.sparse

from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import NEEDS_A_VALUE, is_traced
from ketjit._capture import copies, subclasses
from ketjit._capture.builder import Builder, Facts, Marker, as_array
from ketjit._capture.queue import Entry, plain_pennylane
from ketjit._compat import jax_internals, pennylane_internals
from ketjit._operators import (
    amplitudes,
    channels,
    exponentials,
    formulas,
    handover,
    matrices,
    orbitals,
    own_operators,
    requests,
)
from ketjit._primitives import guards
from ketjit._staging.nodes import Outcome
from ketjit_mlir import spans
from ketjit_mlir.dialects import quantum
from ketjit_mlir.dialects.attributes import Integer, Ref
from ketjit_mlir.gates import GATES, NORM_TOLERANCE, PAULI_LETTERS, GateInfo, Kind

_IN_TABLE = {
    getattr(qml, name): info
    for name, info in GATES.items()
    if info.matrix is not None and name != "Identity"
}
_DEEPEST = 150  # Decompositions that go on for longer go round in a circle.
_MOST_COPIED_GATES = 1 << 22
_FIXED_ORDER = 8  # So many of any gate without parameters make the identity.


@dataclass(frozen=True)
class Modifiers:
    """What the operators around this one do to it."""

    inverted: bool = False
    controls: tuple[Any, ...] = ()
    values: tuple[Any, ...] = ()
    depth: int = 0

    def __bool__(self) -> bool:
        return self.inverted or bool(self.controls)


def add_operators(builder: Builder, entries: Iterable[Entry]) -> None:
    with plain_pennylane():
        for op, builder.site in entries:
            try:
                add(op, builder, Modifiers())
            except NEEDS_A_VALUE as error:
                message = f"PennyLane cannot apply {op.name} with traced parameters or wires."
                raise builder.error(message) from error


def gate(
    builder: Builder,
    mods: Modifiers,
    name: str,
    wires: Iterable[Any],
    params: tuple[Ref, ...] = (),
    digits: tuple[Integer, ...] = (),
) -> None:
    controls = builder.wires(mods.controls, f"a control of {name}")
    values = tuple(v for value in mods.values for v in builder.integers(value))
    places = builder.wires(wires, name)
    if controls and (shared := {w for w in places if isinstance(w, int) and w in controls}):
        label = list(builder.target.indices)[min(shared)]
        raise builder.error(f"{name} has wire {label!r} both as a control and as a target.")
    builder.add(
        quantum.Gate(
            name, places, params, (), digits, mods.inverted, controls, values, site=builder.site
        )
    )


def add(op: Any, builder: Builder, mods: Modifiers) -> None:
    info = _IN_TABLE.get(type(op))
    # The row of a phase has no wires, but the noise of another device may follow them.
    if info is None or (not info.wires and op.wires and builder.target.takes_whole_operators):
        if mods.depth > _DEEPEST:
            raise builder.error(f"the decomposition of {op.name} never reaches a known gate.")
        _add_untabled(op, builder, replace(mods, depth=mods.depth + 1))
    else:
        _add_row(info, op, builder, mods)


def _add_row(info: GateInfo, op: Any, builder: Builder, mods: Modifiers) -> None:
    params = (_angle(builder, op.data[0]),) if info.kind is Kind.ROTATION else ()
    gate(builder, mods, info.name, op.wires if info.wires else (), params)


def _add_untabled(op: Any, builder: Builder, mods: Modifiers) -> None:
    if not isinstance(op, qml.operation.Operator):
        raise builder.error(f"{op!r} is not an operator.")
    builder.require_qubits(op)
    requests.warn_if_drawn_once(op, builder.site)
    # Under modifiers, the device has declined the operator around this one.
    if builder.target.takes_whole_operators and not mods and handover.hand_over(op, builder):
        return
    own_methods = *subclasses.MATRIX, *subclasses.DECOMPOSITION, "state_vector"
    if subclasses.overrides(op, *own_methods) and not isinstance(op, qml.operation.Channel):
        _add_own(op, builder, mods)
    elif info := _IN_TABLE.get(subclasses.library_class(op)):
        _add_row(info, op, builder, mods)
    else:
        add_other(op, builder, mods)


def _add_own(op: Any, builder: Builder, mods: Modifiers) -> None:
    prepares = subclasses.overrides(op, "state_vector") and not mods
    if prepares and isinstance(op, qml.operation.StatePrepBase) and builder.are_fresh(op.wires):
        state = as_array(formulas.checked(op.state_vector, op, builder))
        rows = state.reshape(*state.shape[: op.batch_size is not None], -1)
        add(qml.StatePrep(rows, op.wires), builder, mods)
    elif own_operators.prefers_matrix(op, builder, builder.target.exact or bool(mods.controls)):
        _add_matrix(op, builder, mods)
    else:
        _decompose(op, builder, mods)


def _angle(builder: Builder, value: Any) -> Ref:
    value = builder.row(value, 0)
    if value.dtype.kind == "c" and (is_traced(value) or abs(value.imag) > 1e-12):
        raise builder.error("an angle must be real, but this one is complex. Take its real part.")
    return builder.real(value)


def add_all(ops: Iterable[Any], builder: Builder, mods: Modifiers) -> None:
    ops = list(ops)
    for op in reversed(ops) if mods.inverted else ops:
        add(op, builder, mods)


def _require_unitary(op: Any, builder: Builder, mods: Modifiers) -> None:
    if mods:
        raise builder.error(f"{op.name} is not unitary, so it cannot be inside adjoint or ctrl.")


def _is_narrow_integer(value: Any) -> bool:
    """A decomposition adds and negates angles, and these would wrap around."""
    dtype = getattr(value, "dtype", None)
    return isinstance(dtype, np.dtype) and (dtype.kind == "u" or dtype in (np.int8, np.int16))


def _decompose(op: Any, builder: Builder, mods: Modifiers) -> None:
    op = copies.with_numpy_constants(op)
    op = copies.with_parameters(op, _is_narrow_integer, lambda x: x.astype(int))
    if op.batch_size is not None and len(op.ndim_params) == len(op.data):
        op = qml.ops.functions.bind_new_parameters(
            op, list(map(builder.row, op.data, op.ndim_params))
        )
    if op.has_decomposition:
        try:
            parts = formulas.checked(op.decomposition, op, builder)
        except qml.exceptions.DecompositionUndefinedError:
            pass
        except NEEDS_A_VALUE:
            if not op.has_matrix:
                raise
        else:
            return add_all(parts, builder, mods)
    _add_matrix(op, builder, mods)


add_other = functools.singledispatch(_decompose)


# Its decomposition is made for first derivatives, and has the wrong second ones.
@add_other.register(qml.SpecialUnitary)
def _add_matrix(op: Any, builder: Builder, mods: Modifiers) -> None:
    if not (op.has_matrix or op.has_sparse_matrix):
        raise builder.error(
            f"{op.name} has no decomposition and no matrix, so it cannot be compiled."
        )
    if len(op.wires) > matrices.MOST_WIRES:
        raise builder.error(f"{op.name} has no decomposition, and too many wires for a matrix.")
    matrix = builder.row(matrices.matrix_of(op, builder), 2)
    gate(builder, mods, "QubitUnitary", op.wires, (builder.complex(matrix),))


@add_other.register(qml.BasisRotation)
def _orbital_rotation(op: Any, builder: Builder, mods: Modifiers) -> None:
    if not is_traced(op.data[0]):
        return _decompose(op, builder, mods)
    if not builder.target.built_in:
        requests.warn_of_general_gates(op, builder.site)
    add_all(orbitals.decomposition(op, builder), builder, mods)


@add_other.register(qml.Barrier)
@add_other.register(qml.WireCut)
@add_other.register(qml.Snapshot)
@add_other.register(qml.Identity)
def _nothing(op: Any, builder: Builder, mods: Modifiers) -> None:
    if isinstance(op, qml.Snapshot) and pennylane_internals.takes_snapshots(builder.target.device):
        raise builder.error("qml.snapshots cannot be compiled. Use a QNode for each snapshot.")
    if builder.target.built_in or isinstance(op, qml.Identity):
        for wire in op.wires:
            gate(builder, Modifiers(), "Identity", [wire])
    else:  # Another device might follow each identity with noise.
        builder.wires([wire for wire in op.wires if not is_traced(wire)], op.name)
    if isinstance(op, qml.Barrier) and not op.only_visual:
        builder.add(quantum.Barrier(site=builder.site))


@add_other.register(qml.ops.Adjoint)
def _adjoint(op: Any, builder: Builder, mods: Modifiers) -> None:
    add(op.base, builder, replace(mods, inverted=not mods.inverted))


def _with_controls(op: Any, mods: Modifiers) -> Modifiers:
    controls, values = (*mods.controls, *op.control_wires), (*mods.values, *op.control_values)
    return replace(mods, controls=controls, values=values)


@add_other.register(qml.ops.Controlled)
def _controlled(op: Any, builder: Builder, mods: Modifiers) -> None:
    add(op.base, builder, _with_controls(op, mods))


@add_other.register(qml.ops.Prod)
def _product(op: Any, builder: Builder, mods: Modifiers) -> None:
    add_all(reversed(op.operands), builder, mods)


@add_other.register(qml.MultiRZ)
@add_other.register(qml.PauliRot)
def _pauli_rotation(op: Any, builder: Builder, mods: Modifiers) -> None:
    word = op.hyperparameters.get("pauli_word", "Z" * len(op.wires))
    digits = tuple(map(PAULI_LETTERS.index, word))
    name = "MultiRZ" if isinstance(op, qml.MultiRZ) else "PauliRot"
    gate(builder, mods, name, op.wires, (_angle(builder, op.data[0]),), digits)


@add_other.register(qml.QubitUnitary)
def _unitary(op: Any, builder: Builder, mods: Modifiers) -> None:
    matrix = op.data[0].toarray() if scipy.sparse.issparse(op.data[0]) else op.data[0]
    gate(builder, mods, "QubitUnitary", op.wires, (builder.complex(builder.row(matrix, 2)),))


@add_other.register(qml.DiagonalQubitUnitary)
def _diagonal(op: Any, builder: Builder, mods: Modifiers) -> None:
    entries = builder.complex(builder.row(op.data[0], 1))
    gate(builder, mods, "DiagonalQubitUnitary", op.wires, (entries,))


@add_other.register(qml.BasisState)
def _basis_state(op: Any, builder: Builder, mods: Modifiers) -> None:
    given = jax_internals.before_casts(op.data[0])  # PennyLane has cut off any fractions.
    if is_traced(given) and given.dtype.kind == "f":
        builder.require(given == jnp.round(given), "each digit of BasisState must be 0 or 1.")
    gate(builder, mods, "BasisState", op.wires, digits=builder.integers(builder.row(op.data[0], 1)))


@add_other.register(qml.StatePrep)
def _state_preparation(op: Any, builder: Builder, mods: Modifiers) -> None:
    state = op.data[0].toarray()[0] if op.is_sparse else builder.row(op.data[0], 1)
    if op.hyperparameters["normalize"] or op.hyperparameters["pad_with"] is not None:
        _require_a_norm(op, builder)
    if not mods and builder.are_fresh(op.wires):
        gate(builder, mods, "StatePrep", op.wires, (builder.complex(state),))
    else:
        # On wires that may be in use, it is the unitary that PennyLane defines.
        given = state if op.is_sparse else as_array(op.data[0])
        add(qml.MottonenStatePreparation(given, op.wires), builder, mods)


def _require_a_norm(op: Any, builder: Builder) -> None:
    """PennyLane has divided the amplitudes by it already."""
    eqn = getattr(op.data[0], "parent", None)
    if eqn is not None and eqn.primitive.name == "div":
        message = located(f"{op.name} cannot normalise amplitudes that are all zero.", builder.site)
        builder.keep(guards.refuse(0.0, eqn.in_tracers[1] == 0, message))


def _require_normalised(norm: Any, builder: Builder, name: str) -> None:
    is_off = abs(norm - 1) > NORM_TOLERANCE  # Not so for NaN, which is no fault.
    message = f"{name} needs a normalised state."
    if is_traced(is_off):
        builder.require(~is_off, message)
    elif np.any(is_off):
        raise builder.error(message)


@add_other.register(qml.MottonenStatePreparation)
def _mottonen(op: Any, builder: Builder, mods: Modifiers) -> None:
    norm = (abs(as_array(op.data[0])) ** 2).sum(-1) ** 0.5
    _require_normalised(norm, builder, "StatePrep or MottonenStatePreparation")
    _amplitudes(op, builder, mods)


# Its gates make the same unitary as Mottonen's.
@add_other.register(qml.MultiplexerStatePreparation)
def _amplitudes(op: Any, builder: Builder, mods: Modifiers) -> None:
    if not is_traced(op.data[0]):
        return _decompose(op, builder, mods)
    if not builder.target.built_in:
        requests.warn_of_general_gates(op, builder.site)
    add_all(amplitudes.decomposition(op, builder), builder, mods)


@add_other.register(qml.operation.Channel)
@add_other.register(qml.QubitDensityMatrix)
def _channel(op: Any, builder: Builder, mods: Modifiers) -> None:
    _require_unitary(op, builder, mods)
    if not builder.target.takes_channels:
        raise builder.error(
            f"{op.name} is a channel, which needs a density matrix, but "
            f"{builder.target.device.name} has a state vector. Use the device 'default.mixed'."
        )
    if isinstance(op, qml.QubitDensityMatrix):
        _require_normalised(as_array(op.data[0]).trace(axis1=-2, axis2=-1), builder, op.name)
    name, params, digits = channels.row_of(op, builder)
    gate(builder, mods, name, op.wires, params, digits)


@add_other.register(qml.ops.Pow)
def _power(op: Any, builder: Builder, mods: Modifiers) -> None:
    base, z = op.base, as_array(op.z)
    is_whole = not is_traced(z) and not z.ndim and z == np.round(z)
    if (rotation := exponentials.rotation_power(op, builder)) is not None:
        return add(rotation, builder, mods)
    if not is_whole and matrices.is_constant(op) and base.has_matrix and len(op.wires) <= 8:
        return _add_matrix(op, builder, mods)
    if type(base) in (qml.ops.Controlled, qml.ops.ControlledOp):
        return add(qml.ops.Pow(base.base, op.z), builder, _with_controls(base, mods))
    if is_whole:
        return _whole_power(op, int(z.real), builder, mods)
    # A decomposition only scales angles, and so may take another branch than the matrix does.
    (_add_matrix if base.has_matrix else _decompose)(op, builder, mods)


def _whole_power(op: Any, count: int, builder: Builder, mods: Modifiers) -> None:
    base = op.base
    is_small = type(base) in _IN_TABLE and 0 < count <= _FIXED_ORDER
    if is_small and builder.target.takes_whole_operators and op.has_decomposition:
        return _decompose(op, builder, mods)  # The device itself would make these gates of it.
    if type(base) in _IN_TABLE and abs(count) > _FIXED_ORDER:
        count %= _FIXED_ORDER
    elif base.has_matrix and len(op.wires) <= (6 if abs(count) < 1024 else 10):
        constant = matrices.is_constant(op)
        many = abs(count) > (8 if constant else 64 if builder.target.exact else 1 << 16)
        inverts = (
            count < 0 and constant and not matrices.is_unitary(matrices.matrix_of(base, builder))
        )
        if many or inverts:
            return _add_matrix(op, builder, mods)
    once = functools.partial(
        add, base, builder, replace(mods, inverted=mods.inverted != (count < 0))
    )
    if count and not builder.add_copies(once, abs(count), _MOST_COPIED_GATES):
        raise builder.error(
            f"{op.name} would take more than {_MOST_COPIED_GATES:,} gates, and its base has no "
            "small matrix to raise to that power. Repeat it with ketjit.for_loop."
        )


@add_other.register(qml.ops.Exp)
def _exponential(op: Any, builder: Builder, mods: Modifiers) -> None:
    rotations = exponentials.pauli_rotations(op, builder)
    if rotations is None:
        return _add_matrix(op, builder, mods)
    add_all(rotations, builder, mods)


@contextlib.contextmanager
def _span(builder: Builder, mods: Modifiers) -> Iterator[None]:
    """Leaves the modifiers to the runtime, which sees the gates of loops and branches."""
    before, builder.facts = builder.facts, Facts()
    builder.forget_freshness()
    site = builder.site
    if mods.controls:
        values = tuple(v for value in mods.values for v in builder.integers(value))
        builder.add(spans.BeginControl(builder.wires(mods.controls, "ctrl"), values, site=site))
    if mods.inverted:
        builder.add(spans.BeginAdjoint(site=site))
    yield
    if builder.facts.random or builder.facts.postselects:
        raise builder.error("a mid-circuit measurement cannot be inside adjoint or ctrl.")
    if mods.inverted:
        builder.add(spans.EndAdjoint(site=site))
    if mods.controls:
        builder.add(spans.EndControl(site=site))
    builder.note(before)


@add_other.register(Marker)
def _marker(op: Any, builder: Builder, mods: Modifiers) -> None:
    with _span(builder, mods) if mods else contextlib.nullcontext():
        op.emit(builder)


class Group(Marker):
    """Operators that PennyLane cannot invert or control itself."""

    def __init__(
        self, entries: list[Entry], controls: Iterable[Any] = (), values: Iterable[Any] = ()
    ) -> None:
        self.entries, self.controls, self.values = entries, tuple(controls), tuple(values)
        inner = [op for op, _ in entries]
        wires = [*self.controls, *(wire for op in inner for wire in op.wires)]
        super().__init__("function", wires, lambda builder: None, inner)


@add_other.register(Group)
def _group(op: Any, builder: Builder, mods: Modifiers) -> None:
    mods = replace(mods, controls=mods.controls + op.controls, values=mods.values + op.values)
    # A later gate may need what a loop computes, so the runtime does the reversing.
    with _span(builder, mods):
        for inner, builder.site in op.entries:
            add(inner, builder, Modifiers(depth=mods.depth))


def new_outcome() -> tuple[Outcome, Any]:
    outcome = Outcome(random=True)
    return outcome, outcome.bind([], [jax.core.ShapedArray((), np.bool_)])[0]


@add_other.register(qml.ops.MidMeasure)
def _mid_measure(op: Any, builder: Builder, mods: Modifiers) -> None:
    _require_unitary(op, builder, mods)
    outcome, builder.outcomes[op.hash] = new_outcome()
    builder.measure(op.wires[0], op.reset, op.postselect, outcome)


@add_other.register(qml.ops.qubit.observables.BasisStateProjector)
def _projector(op: Any, builder: Builder, mods: Modifiers) -> None:
    _require_unitary(op, builder, mods)
    for wire, bit in zip(op.wires, op.data[0]):
        builder.measure(wire, False, int(bit), new_outcome()[0])


def value_of(measured: Any, builder: Builder) -> Any:
    """The traced value of one of PennyLane's own measurement values."""
    if not isinstance(measured, qml.ops.MeasurementValue):
        return measured
    if any(m.hash not in builder.outcomes for m in measured.measurements):
        raise builder.error("a measurement value is used outside the body that measured it.")
    bits = [builder.outcomes[m.hash].astype(int) for m in measured.measurements]
    value = jnp.asarray(measured.processing_fn(*bits))
    return value if measured.has_processing else value != 0


@add_other.register(qml.allocation.Allocate)
def _allocate(op: Any, builder: Builder, mods: Modifiers) -> None:
    raise builder.error("qml.allocate cannot be compiled. Name the wires to use.")
