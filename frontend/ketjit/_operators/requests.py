"""Warnings for operators whose gates PennyLane chooses anew in each call, and ketjit only once."""

from __future__ import annotations

from typing import Any

import pennylane as qml

from ketjit._base.errors import warn
from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture import subclasses

_GATES_BY_VALUE = (
    qml.BasisRotation,
    qml.MottonenStatePreparation,
    qml.MultiplexerStatePreparation,
    qml.StatePrep,
)


def warn_if_drawn_once(op: Any, site: str) -> None:
    if isinstance(op, qml.QDrift | qml.RandomLayers) and op.hyperparameters["seed"] is None:
        warn(f"{op.name} has no seed, but is drawn only once, when the function compiles.", site)


def has_general_gates(op: Any) -> bool:
    """Whether PennyLane would leave out some of its gates for some values, which are traced."""
    parts = subclasses.parts_of(op)
    return any(isinstance(x, _GATES_BY_VALUE) and is_traced(x.data[0]) for x in parts)


def warn_of_general_gates(op: Any, site: str) -> None:
    message = (
        f"{op.name} has traced parameters, so it takes the gates that serve any value. They are "
        "more than PennyLane uses for a constant, and so is any noise that follows them."
    )
    warn(message, site)
