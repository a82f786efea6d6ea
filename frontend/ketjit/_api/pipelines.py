"""Passes that belong to one QNode."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pennylane as qml

from ketjit._api.options import as_pass
from ketjit_mlir.passes import Pass


def with_passes(name: str, passes: Iterable[Pass], qnode: qml.QNode) -> qml.QNode:
    if not isinstance(qnode, qml.QNode):
        raise TypeError(f"{name} decorates a QNode, not a {type(qnode).__name__}.")
    decorated = copy.copy(qnode)
    decorated._ketjit_passes = (*getattr(qnode, "_ketjit_passes", ()), *passes)
    return decorated


def pipeline(passes: Mapping[Any, Mapping[str, Any] | None]) -> Callable[[qml.QNode], qml.QNode]:
    """Decorates a QNode with passes, which run in this order before those of `qjit`.

    `passes` maps each pass's name, such as `"cancel_inverses"`, to its options.
    """
    if not isinstance(passes, Mapping):
        raise TypeError("pipeline takes a dict of passes, such as {'cancel_inverses': {}}.")
    chosen = [_configured(as_pass(name), options or {}) for name, options in passes.items()]
    return functools.partial(with_passes, "pipeline", chosen)


def _configured(item: Any, options: Mapping[str, Any]) -> Pass:
    known = [x.name for x in dataclasses.fields(item)] if dataclasses.is_dataclass(item) else []
    if unknown := sorted(set(options).difference(known)):
        raise ValueError(f"pipeline: the pass {item.name} has no option {unknown[0]!r}.")
    return dataclasses.replace(item, **options) if options else item
