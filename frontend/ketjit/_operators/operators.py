"""Turns PennyLane's operators into gates of the table, decomposing them where needed."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pennylane as qml
import scipy.sparse

from ketjit._base.errors import NeedsValue, located
from ketjit._base.jaxpr_tools import NEEDS_A_VALUE, is_traced
from ketjit._capture import copies, subclasses
from ketjit._capture.builder import Builder, as_array
from ketjit._capture.queue import Entry, plain_pennylane
from ketjit._capture.target import HoldsSnapshot
from ketjit._operators import (
    equal_wires,
    formulas,
    handover,
    matrices,
    orbitals,
    own_operators,
    requests,
    traced_matrices,
)
from ketjit_mlir.dialects import quantum
from ketjit_mlir.dialects.attributes import Integer, Ref
from ketjit_mlir.gates import GATES, PAULI_LETTERS, GateInfo, Kind

IN_TABLE = {
    getattr(qml, name): info
    for name, info in GATES.items()
    if info.matrix is not None and name != "Identity"
}
_DEEPEST = 150  # Decompositions that go on for longer go round in a circle.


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
                add(traced_matrices.with_constants(op, builder), builder, Modifiers())
            except NEEDS_A_VALUE as error:
                message = (
                    f"PennyLane cannot apply {op.name} with traced parameters or wires. Close over "
                    "them, or pass them as numbers or tuples that static_argnums names."
                )
                raise NeedsValue(located(message, builder.site)) from error


def gate(
    builder: Builder,
    mods: Modifiers,
    name: str,
    wires: Iterable[Any],
    params: tuple[Ref, ...] = (),
    digits: tuple[Integer, ...] = (),
    words: tuple[str, ...] = (),
    scales: tuple[float, ...] = (),
    proportions: tuple[float, ...] = (),
) -> None:
    controls = builder.wires(mods.controls, f"a control of {name}")
    values = tuple(v for value in mods.values for v in builder.integers(value))
    places = builder.wires(wires, name)
    if controls and (shared := {w for w in places if isinstance(w, int) and w in controls}):
        label = list(builder.target.indices)[min(shared)]
        raise builder.error(f"{name} has wire {label!r} both as a control and as a target.")
    builder.add(
        quantum.Gate(
            name,
            places,
            params,
            (),
            digits,
            mods.inverted,
            controls,
            values,
            scales,
            words=words,
            proportions=proportions,
            site=builder.site,
        )
    )


def add(op: Any, builder: Builder, mods: Modifiers) -> None:
    info = IN_TABLE.get(type(op))
    # The row of a phase has no wires, but the noise of another device may follow them.
    if info is None or (not info.wires and op.wires and builder.target.takes_whole_operators):
        if mods.depth > _DEEPEST:
            raise builder.error(f"the decomposition of {op.name} never reaches a known gate.")
        _add_untabled(op, builder, replace(mods, depth=mods.depth + 1))
    else:
        _add_row(info, op, builder, mods)


def _add_row(info: GateInfo, op: Any, builder: Builder, mods: Modifiers) -> None:
    params = (angle_place(builder, op.data[0]),) if info.kind is Kind.ROTATION else ()
    gate(builder, mods, info.name, op.wires if info.wires else (), params)


def _add_untabled(op: Any, builder: Builder, mods: Modifiers) -> None:
    if not isinstance(op, qml.operation.Operator):
        raise builder.error(f"{op!r} is not an operator.")
    builder.require_qubits(op)
    if isinstance(op, qml.ops.Exp | qml.ops.Pow | qml.ops.Sum | qml.ops.SProd):
        op = equal_wires.joined(op, equal_wires.twins(op.wires))
    requests.warn_if_drawn_once(op, builder.site)
    # Under modifiers, the device has declined the operator around this one.
    if builder.target.takes_whole_operators and not mods and handover.hand_over(op, builder):
        return
    own_methods = *subclasses.MATRIX, *subclasses.DECOMPOSITION, "state_vector"
    if subclasses.overrides(op, *own_methods) and not isinstance(op, qml.operation.Channel):
        _add_own(op, builder, mods)
    elif info := IN_TABLE.get(subclasses.library_class(op)):
        _add_row(info, op, builder, mods)
    else:
        add_other(op, builder, mods)


def _add_own(op: Any, builder: Builder, mods: Modifiers) -> None:
    prepares = subclasses.overrides(op, "state_vector") and not mods
    if prepares and isinstance(op, qml.operation.StatePrepBase) and builder.are_fresh(op.wires):
        state = as_array(formulas.checked(op.state_vector, op, builder))
        rows = state.reshape(*state.shape[: op.batch_size is not None], -1)
        add(qml.StatePrep(rows, op.wires), builder, mods)
    elif own_operators.prefers_matrix(
        op, builder, builder.target.takes_any_matrix or bool(mods.controls)
    ):
        add_matrix(op, builder, mods)
    else:
        decompose(op, builder, mods)


def angle_place(builder: Builder, value: Any) -> Ref:
    value = builder.row(value, 0)
    if value.dtype.kind == "c" and (is_traced(value) or abs(value.imag) > 1e-12):
        raise builder.error("an angle must be real, but this one is complex. Take its real part.")
    return builder.real(value)


def add_all(ops: Iterable[Any], builder: Builder, mods: Modifiers) -> None:
    ops = list(ops)
    for op in reversed(ops) if mods.inverted else ops:
        add(op, builder, mods)


def require_unitary(op: Any, builder: Builder, mods: Modifiers) -> None:
    if mods:
        raise builder.error(f"{op.name} is not unitary, so it cannot be inside adjoint or ctrl.")


def _is_narrow_integer(value: Any) -> bool:
    """A decomposition adds and negates angles, and these would wrap around."""
    dtype = getattr(value, "dtype", None)
    return isinstance(dtype, np.dtype) and (dtype.kind == "u" or dtype in (np.int8, np.int16))


def decompose(op: Any, builder: Builder, mods: Modifiers) -> None:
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
    if not (op.has_matrix or op.has_sparse_matrix) and (rule := _rule_of(op)):
        return add_all(formulas.checked(rule, op, builder), builder, mods)
    add_matrix(op, builder, mods)


def _rule_of(op: Any) -> Callable[[], list[Any]] | None:
    """A template that allocates wires may have no decomposition but a rule of PennyLane's graph."""
    rule = next((x for x in qml.list_decomps(op) if x.is_applicable(**op.resource_params)), None)
    if rule is None:
        return None
    record = qml.tape.make_qscript(rule)
    return lambda: record(*op.data, wires=op.wires, **op.hyperparameters).operations


add_other = functools.singledispatch(decompose)


# Its decomposition is made for first derivatives, and has the wrong second ones.
@add_other.register(qml.SpecialUnitary)
def add_matrix(op: Any, builder: Builder, mods: Modifiers) -> None:
    if not (op.has_matrix or op.has_sparse_matrix):
        raise builder.error(
            f"{op.name} has no decomposition and no matrix, so it cannot be compiled."
        )
    if len(op.wires) > matrices.MOST_WIRES:
        raise builder.error(f"{op.name} has no decomposition, and too many wires for a matrix.")
    _add_entries("QubitUnitary", builder.row(matrices.matrix_of(op, builder), 2), op, builder, mods)


def _add_entries(name: str, entries: Any, op: Any, builder: Builder, mods: Modifiers) -> None:
    if not traced_matrices.needs_angles(name, entries, op, builder, mods):
        gate(builder, mods, name, op.wires, (builder.complex(entries),))
    elif traced_matrices.is_evolution(op):
        add_all(traced_matrices.of_evolution(op, builder), builder, mods)
    elif name == "QubitUnitary":
        add_all(traced_matrices.of_matrix(entries, op.name, list(op.wires), builder), builder, mods)
    else:
        add_all(traced_matrices.of_diagonal(entries, list(op.wires), builder), builder, mods)


@add_other.register(qml.BasisRotation)
def _basis_rotation(op: Any, builder: Builder, mods: Modifiers) -> None:
    if not is_traced(op.data[0]):
        return decompose(op, builder, mods)
    if not builder.target.built_in:
        requests.warn_of_general_gates(op, builder.site)
    add_all(orbitals.decomposition(op, builder), builder, mods)


@add_other.register(qml.Barrier)
@add_other.register(qml.WireCut)
@add_other.register(qml.Snapshot)
@add_other.register(qml.Identity)
def _nothing(op: Any, builder: Builder, mods: Modifiers) -> None:
    if isinstance(op, qml.Snapshot) and builder.target.snapshots is not None:
        message = (
            "the results must have one structure, so a Snapshot cannot be inside a traced branch, "
            "a loop of unknown length, or another operator."
        )
        raise HoldsSnapshot(located(message, builder.site))
    if isinstance(op, qml.Identity) or (
        builder.target.built_in and not builder.target.options.target
    ):
        for wire in op.wires:
            gate(builder, Modifiers(), "Identity", [wire])
    else:  # Another device might follow each identity with noise.
        builder.wires([wire for wire in op.wires if not is_traced(wire)], op.name)
    if isinstance(op, qml.Barrier) and not op.only_visual:
        known = () if any(map(is_traced, op.wires)) else op.wires
        across = tuple(builder.target.indices[wire] for wire in known)
        builder.add(quantum.Barrier(across=across, site=builder.site))


@add_other.register(qml.ops.Adjoint)
def _adjoint(op: Any, builder: Builder, mods: Modifiers) -> None:
    add(op.base, builder, replace(mods, inverted=not mods.inverted))


def with_controls(op: Any, mods: Modifiers) -> Modifiers:
    controls, values = (*mods.controls, *op.control_wires), (*mods.values, *op.control_values)
    return replace(mods, controls=controls, values=values)


@add_other.register(qml.ops.Controlled)
def _controlled(op: Any, builder: Builder, mods: Modifiers) -> None:
    add(op.base, builder, with_controls(op, mods))


@add_other.register(qml.ops.Prod)
def _product(op: Any, builder: Builder, mods: Modifiers) -> None:
    add_all(reversed(op.operands), builder, mods)


@add_other.register(qml.MultiRZ)
@add_other.register(qml.PauliRot)
def _pauli_rotation(op: Any, builder: Builder, mods: Modifiers) -> None:
    word = op.hyperparameters.get("pauli_word", "Z" * len(op.wires))
    digits = tuple(map(PAULI_LETTERS.index, word))
    name = "MultiRZ" if isinstance(op, qml.MultiRZ) else "PauliRot"
    gate(builder, mods, name, op.wires, (angle_place(builder, op.data[0]),), digits)


@add_other.register(qml.QubitUnitary)
def _unitary(op: Any, builder: Builder, mods: Modifiers) -> None:
    matrix = op.data[0].toarray() if scipy.sparse.issparse(op.data[0]) else op.data[0]
    _add_entries("QubitUnitary", builder.row(matrix, 2), op, builder, mods)


@add_other.register(qml.DiagonalQubitUnitary)
def _diagonal(op: Any, builder: Builder, mods: Modifiers) -> None:
    _add_entries("DiagonalQubitUnitary", builder.row(op.data[0], 1), op, builder, mods)
