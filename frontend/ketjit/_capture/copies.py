"""Copies of an operator with other wires or parameters.

PennyLane's own lose parts of some operators: the class of a user's controlled gate, the control
values of `ControlledQubitUnitary`, and the Hamiltonian of an `Evolution`.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture.subclasses import is_library_class, parts_of


def parameters_of(op: Any) -> list[Any]:
    """Its `data`, and the parameters that PennyLane leaves out of them."""
    found = list(op.data)
    for part in parts_of(op):
        if isinstance(part, qml.ops.Evolution):
            found += part.base.data
        elif isinstance(part, qml.ops.Pow):
            found.append(part.z)
    return found


def with_parameters(op: Any, wanted: Callable[[Any], bool], change: Callable[[Any], Any]) -> Any:
    """The operator with `change` applied to each parameter that is `wanted`."""
    if not any(map(wanted, parameters_of(op))):
        return op

    def number(value: Any) -> Any:
        return change(value) if wanted(value) else value

    def part(inner: Any) -> Any:
        return with_parameters(inner, wanted, change)

    if isinstance(op, qml.ops.Controlled):
        changed = copy.copy(op)
        changed.hyperparameters["base"] = part(op.base)
        return changed
    if type(op) is qml.ops.Evolution:
        return qml.ops.Evolution(part(op.base), number(op.param))
    if type(op) is qml.ops.Exp:
        return qml.ops.Exp(part(op.base), number(op.coeff))
    if type(op) is qml.ops.SProd:
        return qml.ops.SProd(number(op.scalar), part(op.base))
    if isinstance(op, qml.ops.Pow):
        return qml.ops.Pow(part(op.base), number(op.z))
    if isinstance(op, qml.ops.Adjoint):
        return qml.ops.Adjoint(part(op.base))
    if type(op) in (qml.ops.Sum, qml.ops.Prod, qml.ops.ChangeOpBasis):
        return _of_operands(op, list(map(part, op.operands)))
    return qml.ops.functions.bind_new_parameters(op, list(map(number, op.data)))


def with_data(op: Any, data: list[Any]) -> Any:
    """The operator with these in place of its `data`."""
    if type(op) not in (qml.ops.Prod, qml.ops.ChangeOpBasis):
        return qml.ops.functions.bind_new_parameters(op, data)
    rest = iter(data)
    operands = [with_data(x, [next(rest) for _ in x.data]) if x.data else x for x in op.operands]
    return _of_operands(op, operands)


def _of_operands(op: Any, operands: list[Any]) -> Any:
    return type(op)(*(operands[::-1] if isinstance(op, qml.ops.ChangeOpBasis) else operands))


def with_numpy_constants(op: Any) -> Any:
    """While JAX traces, what PennyLane computes from a constant JAX array would be traced too."""
    return with_parameters(op, lambda x: isinstance(x, jax.Array) and not is_traced(x), np.asarray)


def _own_classes(op: Any) -> list[type]:
    return [type(part) for part in parts_of(op) if not is_library_class(type(part))]


def with_wires(op: Any, wire_map: dict[Any, Any]) -> Any:
    mapped = op.map_wires(wire_map)
    if _own_classes(op) == _own_classes(mapped):
        return mapped
    if isinstance(op, qml.ops.CompositeOp):
        return _of_operands(op, [with_wires(operand, wire_map) for operand in op.operands])
    kept = copy.copy(mapped if type(mapped) is type(op) else op)
    if isinstance(op, qml.ops.Controlled):
        for name in ("control_wires", "work_wires"):
            wires = [wire_map.get(wire, wire) for wire in op.hyperparameters[name]]
            kept.hyperparameters[name] = qml.wires.Wires(wires)
    kept.hyperparameters["base"] = with_wires(op.base, wire_map)
    return kept


def renumbered(op: Any) -> Any:
    """The operator on the wires 0, 1 and so on."""
    return with_wires(op, {wire: k for k, wire in enumerate(op.wires)})
